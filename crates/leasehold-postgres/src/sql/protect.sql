-- Its arguments: the expression for a row's lock name, the namespace, and "warn" or "refuse".
CREATE OR REPLACE FUNCTION leasehold.require_fence() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    entered text := coalesce(current_setting('leasehold.entered', true), '');
    names text[];
    lock_name text;
    fault text;
BEGIN
    IF TG_OP <> 'TRUNCATE' THEN
        -- An UPDATE needs the locks of the row as it was and as it will be.
        EXECUTE format('SELECT array_agg((%s)::text) FROM unnest($1)', TG_ARGV[0]) INTO names
        USING CASE TG_OP WHEN 'INSERT' THEN ARRAY[NEW] WHEN 'DELETE' THEN ARRAY[OLD] ELSE ARRAY[OLD, NEW] END;
    ELSIF entered <> '' AND current_setting('transaction_isolation') = 'read committed' AND NOT row_security_active(TG_RELID) THEN
        EXECUTE format('SELECT array_agg(DISTINCT (%s)::text) FROM %s', TG_ARGV[0], TG_RELID::regclass) INTO names;
    ELSE
        -- It would also remove rows that this transaction cannot see.
        names := ARRAY[NULL];
    END IF;
    FOREACH lock_name IN ARRAY coalesce(names, '{}') LOOP
        CONTINUE WHEN strpos(lock_name COLLATE "C", chr(10)) = 0
            AND strpos(entered COLLATE "C", chr(10) || TG_ARGV[1] || chr(9) || lock_name || chr(10)) > 0;
        fault := format('leasehold: %s on %s is not under the fence of %s',
            TG_OP, TG_RELID::regclass, coalesce(to_json(lock_name)::text, 'every row''s lock'));
        IF TG_ARGV[2] = 'warn' THEN
            RAISE WARNING USING MESSAGE = fault, ERRCODE = 'LH003';
            RETURN NULL;
        END IF;
        RAISE USING MESSAGE = fault, ERRCODE = 'LH003',
            HINT = 'Hold the lock, and call leasehold.enter with its fence in the same transaction.';
    END LOOP;
    RETURN NULL;
END $$;

-- A table, its partitions and the tables that inherit from it.
CREATE OR REPLACE FUNCTION leasehold.family(target regclass) RETURNS SETOF regclass
LANGUAGE sql AS $$
    WITH RECURSIVE family (member) AS (
        SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member::regclass FROM family
$$;

CREATE OR REPLACE FUNCTION leasehold.unprotect(target regclass) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    member regclass;
BEGIN
    -- Parents come first, and take their partitions' row triggers with them.
    FOR member IN SELECT leasehold.family(target) LOOP
        EXECUTE format('DROP TRIGGER IF EXISTS leasehold_rows ON %s', member);
        EXECUTE format('DROP TRIGGER IF EXISTS leasehold_truncate ON %s', member);
    END LOOP;
END $$;

-- `name_expression` is SQL over the table's columns, as in a CHECK constraint: never pass user input.
CREATE OR REPLACE FUNCTION leasehold.protect(
    target regclass, name_expression text, namespace text DEFAULT 'leasehold', warn_only boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    action text := format('EXECUTE FUNCTION leasehold.require_fence(%L, %L, %L)',
        name_expression, namespace, CASE WHEN warn_only THEN 'warn' ELSE 'refuse' END);
    member regclass;
BEGIN
    IF num_nulls(target, name_expression, namespace, warn_only) > 0 THEN
        RAISE 'leasehold: no argument of protect may be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    IF octet_length(namespace) NOT BETWEEN 1 AND 256 OR namespace COLLATE "C" ~ '[[:cntrl:]]' THEN
        RAISE 'leasehold: no fence can have this namespace: use 1 to 256 bytes, without control characters'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    -- A bad expression fails now, and not with the first write.
    EXECUTE format('SELECT array_agg((%s)::text) FROM unnest(NULL::%s[])', name_expression, target);
    -- A trigger sees NULL in a virtual column, so the expression must do without those.
    FOR member IN SELECT attrelid FROM pg_attribute
        WHERE attrelid IN (SELECT leasehold.family(target)) AND attgenerated = 'v' GROUP BY attrelid
    LOOP
        BEGIN
            EXECUTE format('SELECT array_agg((%s)::text) FROM (SELECT %s FROM unnest(NULL::%s[])) AS unnest', name_expression,
                (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                    WHERE attrelid = member AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'), member);
        EXCEPTION WHEN undefined_column THEN
            RAISE 'leasehold: the expression uses a virtual generated column of %, which a trigger cannot read', member
                USING ERRCODE = 'feature_not_supported', HINT = 'Write out the column''s own expression, or make it STORED.';
        END;
    END LOOP;
    PERFORM leasehold.unprotect(target);
    FOR member IN SELECT leasehold.family(target) LOOP
        -- Partitions get their parent's row trigger by themselves.
        IF member = target OR NOT (SELECT relispartition FROM pg_class WHERE oid = member) THEN
            -- AFTER, so that it sees the row as other triggers and generated columns leave it.
            EXECUTE format('CREATE TRIGGER leasehold_rows AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s', member, action);
        END IF;
        EXECUTE format('CREATE TRIGGER leasehold_truncate BEFORE TRUNCATE ON %s %s', member, action);
    END LOOP;
END $$;

