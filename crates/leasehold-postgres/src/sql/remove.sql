-- The body of a DO block, so that it runs on every revision of the schema. The caller declares `f`,
-- which holds the namespace and the name, `expected`, and `keys_from`: no key may be at or above that.
    mark leasehold.marks;
BEGIN
    PERFORM set_config('leasehold.removed', 'false', true);
    SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
    IF NOT FOUND OR concat_ws(' ', mark.writer_token, mark.reader_token, mark.writer_owner) <> expected
        OR EXISTS (SELECT FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key >= keys_from)
    THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(leasehold.gate('c', f));
    PERFORM leasehold.evict(leasehold.gate('w', f));
    PERFORM leasehold.evict(leasehold.gate('r', f));
    -- The mark's lock stops writes, but a transaction may have committed a key until now.
    IF EXISTS (SELECT FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name AND d.key >= keys_from) THEN
        RETURN;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    WITH removed AS (DELETE FROM leasehold.data d WHERE d.namespace = f.namespace AND d.name = f.name RETURNING version)
    SELECT greatest(mark.head, max(version)) INTO mark.head FROM removed;
    DELETE FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name;
    INSERT INTO leasehold.floors AS p
    VALUES (f.namespace, greatest(mark.writer_token, mark.reader_token)), (f.namespace || chr(31), mark.head)
    ON CONFLICT (namespace) DO UPDATE SET highest_pruned = greatest(p.highest_pruned, excluded.highest_pruned);
    PERFORM set_config('leasehold.removed', 'true', true);
END
