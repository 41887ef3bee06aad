-- Installs or upgrades the schema "leasehold". One statement, safe to run again, from many sessions
-- at once, and while holders are at work.
DO $install$ DECLARE revision integer; BEGIN

PERFORM pg_advisory_xact_lock(hashtextextended('leasehold schema', 0));
-- The catalog is queried, here and below, because to_regclass could answer from before that wait.
-- IF NOT EXISTS would need the right to create schemas even when this one is there.
IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'leasehold') THEN
    CREATE SCHEMA leasehold;
END IF;

