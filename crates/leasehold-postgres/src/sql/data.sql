-- Applies a batch and gives its version, or NULL if a condition fails. A required version of NULL
-- means absent, and a value of NULL deletes. The caller has checked the fence.
CREATE FUNCTION leasehold.apply(
    f leasehold.fence, required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[]
) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    new_version bigint;
    change record;
BEGIN
    FOR i IN 1..cardinality(required_keys) LOOP
        IF required_versions[i] IS DISTINCT FROM (SELECT version FROM leasehold.data d
            WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = required_keys[i])
        THEN
            RETURN NULL;
        END IF;
    END LOOP;
    new_version := nextval('leasehold.versions');
    FOR change IN SELECT * FROM unnest(changed_keys, new_values) AS changes (key, value) LOOP
        IF change.value IS NULL THEN
            DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = change.key;
        ELSE
            INSERT INTO leasehold.data VALUES (f.namespace, f.name, change.key, new_version, change.value)
            ON CONFLICT (namespace, name, key) DO UPDATE SET version = excluded.version, value = excluded.value;
        END IF;
    END LOOP;
    RETURN new_version;
END $$;

-- A refusal is an outcome, not an error, since an error would put the values in the server's log.
-- `number` is the token to beat, the moved head's version, or the new version.
CREATE FUNCTION leasehold.write(
    fence text, follows bigint, new_receipts bytea, new_state text,
    required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[],
    OUT outcome text, OUT number bigint, OUT moved_receipts bytea
) LANGUAGE plpgsql AS $$
DECLARE
    f leasehold.fence := leasehold.parse(fence);
    mark leasehold.marks;
BEGIN
    SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
    IF f.mode <> 'w' OR NOT leasehold.admits(mark, f) THEN
        outcome := 'fenced';
        number := greatest(mark.writer_token, mark.reader_token, 0);
    ELSIF mark.head <> follows THEN
        outcome := 'moved';
        number := mark.head;
        moved_receipts := mark.receipts;
    ELSE
        number := leasehold.apply(f, required_keys, required_versions, changed_keys, new_values);
        outcome := CASE WHEN number IS NULL THEN 'conflict' ELSE 'applied' END;
        UPDATE leasehold.marks m SET head = number, receipts = new_receipts, state = coalesce(new_state, m.state)
        WHERE m.namespace = f.namespace AND m.name = f.name AND number IS NOT NULL;
    END IF;
END $$;

CREATE FUNCTION leasehold.prune(fence text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    f leasehold.fence := leasehold.parse(fence);
    mark leasehold.marks;
BEGIN
    SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
    IF f.mode <> 'w' OR NOT leasehold.admits(mark, f) THEN
        PERFORM leasehold.refuse(mark, f);
    END IF;
    PERFORM leasehold.evict(leasehold.gate('w', f));
    DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name;
    DELETE FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name;
    INSERT INTO leasehold.floors AS p VALUES (f.namespace, f.token)
    ON CONFLICT (namespace) DO UPDATE SET highest_pruned = greatest(p.highest_pruned, f.token);
END $$;

