INSERT IGNORE INTO leasehold_layout VALUES ('1 1') //

DELIMITER ;
SET sql_mode = @leasehold_sql_mode;
