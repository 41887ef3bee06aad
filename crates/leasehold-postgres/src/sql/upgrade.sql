
ELSIF EXISTS (SELECT FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = 'leasehold' AND substring(obj_description(p.oid, 'pg_proc') FROM '^leasehold revision ([0-9]+)$')::integer >= 3)
THEN
    RETURN;
END IF;

-- Functions are replaced in place, which locks no table and keeps their owners, grants and triggers.
-- None is added, since it would not have the grants of the others.

