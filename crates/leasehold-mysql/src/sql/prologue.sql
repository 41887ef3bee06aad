-- Installs leasehold's tables and procedures in the current database. Safe to run again.

-- A procedure keeps the mode in which it was created.
SET @leasehold_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION';
DELIMITER //

