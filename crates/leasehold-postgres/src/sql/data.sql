-- Applies a batch and gives its version, or NULL if a condition fails. A required version of NULL
-- means absent, and a value of NULL deletes. The caller has checked the fence.
CREATE OR REPLACE FUNCTION leasehold.apply(
    f leasehold.fence, required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[]
) RETURNS bigint
-- Planning for each batch would cost more than a small one does, and a kept plan must suit a table that grows.
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    new_version bigint;
    deleted_key text;
BEGIN
    -- In a fenced transaction. Any other caller has taken its locks, as `write` does.
    IF current_setting('leasehold.entered', true) <> '' THEN
        -- Not the mark's row: a holder that froze before its COMMIT would keep that from a claim.
        PERFORM pg_advisory_xact_lock(leasehold.gate('d', f));
        IF current_setting('transaction_isolation') <> 'read committed' THEN
            -- The snapshot is older than the lock. These fail with 40001 if a key has changed since.
            PERFORM (SELECT true FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = used.key FOR SHARE)
            FROM unnest(required_keys || changed_keys) AS used (key);
            FOR deleted_key IN INSERT INTO leasehold.data
                SELECT f.namespace, f.name, used.key, 0, '' FROM unnest(required_keys || changed_keys) AS used (key)
                ON CONFLICT DO NOTHING RETURNING key
            LOOP
                DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = deleted_key;
            END LOOP;
        END IF;
    END IF;
    IF cardinality(required_keys) > 0 THEN
        PERFORM FROM unnest(required_keys, required_versions) AS required (key, version)
        WHERE required.version IS DISTINCT FROM (SELECT d.version FROM leasehold.data d
            WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = required.key) LIMIT 1;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    END IF;
    -- If a crash could undo a step's intent, its effect would run twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    -- Logical replication moves rows and not sequences, so the name's heads may be ahead.
    new_version := greatest(nextval('leasehold.versions'),
        (SELECT m.head + 1 FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name),
        (SELECT max(d.version) + 1 FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name
            AND d.key BETWEEN chr(30) || 'lane/' AND chr(30) || 'lane0'));
    INSERT INTO leasehold.data
    SELECT f.namespace, f.name, change.key, new_version, change.value
    FROM unnest(changed_keys, new_values) AS change (key, value) WHERE change.value IS NOT NULL
    ON CONFLICT (namespace, name, key) DO UPDATE SET version = excluded.version, value = excluded.value;
    IF array_position(new_values, NULL) IS NOT NULL THEN
        -- One by one, since for a list of keys the planner may walk all of the name's.
        FOR deleted_key IN SELECT change.key FROM unnest(changed_keys, new_values) AS change (key, value) WHERE change.value IS NULL LOOP
            DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = deleted_key;
        END LOOP;
    END IF;
    RETURN new_version;
END $$;

-- A refusal is an outcome, not an error, since an error would put the values in the server's log.
-- `number` is the token to beat, the moved head's version, or the new version.
CREATE OR REPLACE FUNCTION leasehold.write(
    fence text, follows bigint, new_receipts bytea, new_state text,
    required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[],
    OUT outcome text, OUT number bigint, OUT moved_receipts bytea
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    f leasehold.fence := leasehold.parse(fence);
    mark leasehold.marks;
    -- Before the mark's row, so that a write that waits for a frozen transaction does not block a claim.
    ignored text := pg_advisory_xact_lock(leasehold.gate('d', f));
BEGIN
    SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
    IF f.mode <> 'w' OR NOT leasehold.admits(mark, f) THEN
        outcome := 'fenced';
        number := greatest(mark.writer_token, mark.reader_token, 0);
    ELSIF mark.head <> follows THEN
        outcome := 'moved';
        number := mark.head;
        moved_receipts := coalesce((SELECT d.value FROM leasehold.data d
            WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = chr(30) || 'receipts/' || mark.head), mark.receipts);
    ELSE
        number := leasehold.apply(f, required_keys, required_versions, changed_keys, new_values);
        outcome := CASE WHEN number IS NULL THEN 'conflict' ELSE 'applied' END;
    END IF;
    IF outcome <> 'applied' THEN
        RETURN;
    END IF;
    IF length(mark.receipts) = 64 THEN
        DELETE FROM leasehold.data d
        WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = chr(30) || 'receipts/' || mark.head;
    END IF;
    IF length(new_receipts) > 64 THEN
        INSERT INTO leasehold.data VALUES (f.namespace, f.name, chr(30) || 'receipts/' || number, number, new_receipts)
        ON CONFLICT (namespace, name, key) DO UPDATE SET value = excluded.value;
        -- For 0.1.0, which reads only the mark: the token, the version of the third receipt from the end
        -- as the highest one forgotten, and the last two.
        new_receipts := substr(new_receipts, 1, 8) || substr(new_receipts, length(new_receipts) - 55);
    END IF;
    UPDATE leasehold.marks m SET head = number, receipts = new_receipts, state = coalesce(new_state, m.state)
    WHERE m.namespace = f.namespace AND m.name = f.name;
END $$;

CREATE OR REPLACE FUNCTION leasehold.prune(fence text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    f leasehold.fence := leasehold.parse(fence);
    mark leasehold.marks;
BEGIN
    SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
    IF f.mode <> 'w' OR NOT leasehold.admits(mark, f) THEN
        PERFORM leasehold.refuse(mark, f);
    END IF;
    PERFORM pg_advisory_xact_lock(leasehold.gate('c', f));
    PERFORM leasehold.evict(leasehold.gate('w', f));
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    WITH removed AS (DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name RETURNING version)
    SELECT greatest(mark.head, max(version)) INTO mark.head FROM removed;
    DELETE FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name;
    INSERT INTO leasehold.floors AS p VALUES (f.namespace, f.token), (f.namespace || chr(31), mark.head)
    ON CONFLICT (namespace) DO UPDATE SET highest_pruned = greatest(p.highest_pruned, excluded.highest_pruned);
END $$;

