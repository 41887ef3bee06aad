
END IF;

SELECT max(substring(obj_description(p.oid, 'pg_proc') FROM '^leasehold revision ([0-9]+)$')::integer) INTO revision
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace WHERE n.nspname = 'leasehold';
IF revision > 4 THEN
    RETURN;
END IF;
-- A dump of the schema alone lacks the row too.
IF NOT EXISTS (SELECT FROM leasehold.layout) THEN
    INSERT INTO leasehold.layout VALUES ('1 1');
END IF;
IF revision = 4 THEN
    RETURN;
END IF;

-- Functions are replaced in place, which locks no table and keeps their owners, grants and triggers.
-- None is added, since it would not have the grants of the others.

