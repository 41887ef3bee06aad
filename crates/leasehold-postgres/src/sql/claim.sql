-- Takes a gate, and ends the sessions that keep it. The caller has the mark locked and outranks it,
-- so they are all old holders: no timeout could tell them from a live holder that is slow.
CREATE OR REPLACE FUNCTION leasehold.evict(gate bigint) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '25ms' SET exit_on_error = off AS $$
DECLARE
    blocker integer;
    denied boolean := false;
BEGIN
    FOR attempt IN 1..32 LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(gate);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            FOR blocker IN SELECT pid FROM pg_locks
                WHERE locktype = 'advisory' AND objsubid = 1 AND pid <> pg_backend_pid()
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                -- Whoever has it alone is a claim that has just committed.
                AND (classid::bigint << 32 | objid::bigint) = gate AND granted AND mode = 'ShareLock'
            LOOP
                BEGIN
                    -- The session may have moved on to another holder's transaction. This lock, whose
                    -- first key spells "leas", stops it from entering one between the look and the signal.
                    -- A session that keeps even this lock is not spared for ever.
                    IF pg_try_advisory_xact_lock(1818583411, blocker) OR attempt > 16 THEN
                        -- A session belongs to the role that logged in, whatever SET ROLE has made of it.
                        FOR is_last_try IN 0..1 LOOP
                            BEGIN
                                PERFORM pg_terminate_backend(pid) FROM pg_locks
                                WHERE locktype = 'advisory' AND objsubid = 1 AND pid = blocker
                                AND (classid::bigint << 32 | objid::bigint) = gate AND granted;
                                EXIT;
                            EXCEPTION WHEN insufficient_privilege THEN
                                IF is_last_try = 1 THEN
                                    RAISE;
                                END IF;
                                SET LOCAL ROLE NONE;
                            END;
                        END LOOP;
                    END IF;
                    -- Leaving the block by an error gives that lock back, and restores the role.
                    RAISE SQLSTATE 'LH000';
                EXCEPTION
                    WHEN SQLSTATE 'LH000' THEN NULL;
                    WHEN insufficient_privilege THEN denied := true;
                END;
            END LOOP;
        END;
    END LOOP;
    IF denied THEN
        RAISE 'leasehold: an old holder''s transaction blocks this claim, and this role may not end it: '
            'GRANT pg_signal_backend TO %, and do not hold locks as a superuser', quote_ident(current_user)
            USING ERRCODE = 'insufficient_privilege';
    END IF;
    RAISE 'leasehold: an old holder''s transaction blocks this claim and has not ended; is it a prepared one?'
        USING ERRCODE = 'lock_not_available';
END $$;

-- Locks the name's mark, after making one from the prune floor if there is none.
CREATE OR REPLACE FUNCTION leasehold.lock_or_make_mark(f leasehold.fence) RETURNS leasehold.marks
LANGUAGE plpgsql AS $$
DECLARE
    mark leasehold.marks;
BEGIN
    FOR attempt IN 1..8 LOOP
        SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR NO KEY UPDATE;
        IF FOUND THEN
            RETURN mark;
        END IF;
        INSERT INTO leasehold.marks (namespace, name) VALUES (f.namespace, f.name) ON CONFLICT DO NOTHING
            RETURNING * INTO mark;
        IF FOUND THEN
            -- Read only now, when no prune of this name can be under way.
            mark.writer_token := coalesce((SELECT highest_pruned FROM leasehold.floors p WHERE p.namespace = f.namespace), 0);
            mark.head := coalesce((SELECT highest_pruned FROM leasehold.floors p WHERE p.namespace = f.namespace || chr(31)), 0);
            RETURN mark;
        END IF;
    END LOOP;
    RAISE 'leasehold: the mark keeps being pruned' USING ERRCODE = 'serialization_failure';
END $$;

-- Raises the mark to this fence. Call it in a transaction of its own, and commit before reading.
CREATE OR REPLACE FUNCTION leasehold.claim(fence text, OUT head bigint, OUT receipts bytea)
LANGUAGE plpgsql AS $$
DECLARE
    f leasehold.fence := leasehold.parse(fence);
    mark leasehold.marks;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'leasehold: a claim needs READ COMMITTED' USING ERRCODE = 'invalid_transaction_state';
    END IF;
    -- A claim that a crash could undo would protect nothing.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    mark := leasehold.lock_or_make_mark(f);
    head := mark.head;
    receipts := mark.receipts;
    IF length(receipts) = 64 THEN
        receipts := coalesce((SELECT d.value FROM leasehold.data d
            WHERE d.namespace = f.namespace AND d.name = f.name AND d.key = chr(30) || 'receipts/' || mark.head), receipts);
    END IF;
    IF leasehold.admits(mark, f) THEN
        RETURN;
    ELSIF f.token <= mark.writer_token OR (f.mode = 'w' AND f.token <= mark.reader_token) THEN
        PERFORM leasehold.refuse(mark, f);
    END IF;
    -- Readers after the first shut out nobody.
    IF f.mode = 'w' OR mark.reader_token <= mark.writer_token THEN
        PERFORM pg_advisory_xact_lock(leasehold.gate('c', f));
        PERFORM leasehold.evict(leasehold.gate('w', f));
        mark.epoch := mark.epoch + 1;
    END IF;
    IF f.mode = 'w' THEN
        PERFORM leasehold.evict(leasehold.gate('r', f));
        mark.writer_token := f.token;
        mark.writer_owner := f.owner;
    ELSE
        mark.reader_token := f.token;
    END IF;
    UPDATE leasehold.marks m
    SET writer_token = mark.writer_token, writer_owner = mark.writer_owner, reader_token = mark.reader_token,
        head = mark.head, epoch = mark.epoch, claimed_at = now()
    WHERE m.namespace = f.namespace AND m.name = f.name;
END $$;

