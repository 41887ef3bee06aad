-- NULL unless the result is UTF-8 without control characters, but for the one in internal names, and
-- only what needs an escape has one.
CREATE OR REPLACE FUNCTION leasehold.percent_decode(encoded text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    decoded text;
BEGIN
    SELECT convert_from(string_agg(
        CASE WHEN place = 1 THEN convert_to(piece, 'UTF8')
        ELSE decode(left(piece, 2), 'hex') || convert_to(substr(piece, 3), 'UTF8') END,
        '' ORDER BY place), 'UTF8')
    INTO decoded FROM unnest(string_to_array(encoded, '%')) WITH ORDINALITY AS pieces (piece, place);
    RETURN CASE WHEN encoded !~* '%(0.|1[0-9a-e]|7f|c2%[89].)'
        AND encoded !~* '%(2[de]|3[0-9]|[46][1-9a-f]|[57][0-9a]|5f|7e)' THEN decoded END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION leasehold.parse(fence text) RETURNS leasehold.fence
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    -- Most names hold no other escape, and need no decoding beyond this.
    field text[] := string_to_array(replace(fence, '%2F', '/'), ':');
BEGIN
    IF fence COLLATE "C" ~ '^v1:[wr]:[1-9][0-9]{0,15}:[0-9a-fA-F]{32}(?::(?:[A-Za-z0-9._~-]|%[0-9a-fA-F]{2})+){2}$' THEN
        IF strpos(field[5] || field[6], '%') > 0 THEN
            field[5] := leasehold.percent_decode(field[5]);
            field[6] := leasehold.percent_decode(field[6]);
        END IF;
        IF field[3]::bigint < 9007199254740992 AND octet_length(field[5]) <= 256 AND strpos(field[5], chr(31)) = 0
            AND octet_length(split_part(field[6], chr(31), 1)) BETWEEN 1 AND 1024
            AND (strpos(field[6], chr(31)) = 0 OR (cardinality(string_to_array(field[6], chr(31))) = 2
                AND octet_length(split_part(field[6], chr(31), 2)) BETWEEN 1 AND 32))
        THEN
            RETURN (field[2], field[3]::bigint, lower(field[4]), field[5], field[6])::leasehold.fence;
        END IF;
    END IF;
    RAISE 'leasehold: % is not a fence', quote_nullable(left(fence, 80))
        USING ERRCODE = 'LH002', HINT = 'Pass the text v1:MODE:TOKEN:OWNER:NAMESPACE:NAME unchanged.';
END $$;

CREATE OR REPLACE FUNCTION leasehold.admits(mark leasehold.marks, fence leasehold.fence) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(CASE fence.mode
        WHEN 'w' THEN fence.token = mark.writer_token AND fence.owner = mark.writer_owner
            AND fence.token > mark.reader_token
        ELSE mark.writer_token < fence.token AND fence.token <= mark.reader_token
    END, false)
$$;

-- The detail is the token to beat and nothing else, so that programs can read it.
CREATE OR REPLACE FUNCTION leasehold.refuse(mark leasehold.marks, fence leasehold.fence) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'leasehold: token % for % is stale or has not been claimed', fence.token, to_json(fence.name)
        USING ERRCODE = 'LH001', DETAIL = greatest(mark.writer_token, mark.reader_token, 0),
            HINT = 'Discard what was read, and acquire the lock again.';
END $$;

-- A fenced transaction shares this advisory lock, and a claim that shuts it out takes it alone.
-- Unlike FOR SHARE it queues fairly, writes nothing, and shows who holds it.
-- Two more modes name other locks. Under 'd' the name's keys are checked and changed. 'c' is held from
-- before old holders are ended until that commits, so that they can wait to learn why they were.
CREATE OR REPLACE FUNCTION leasehold.gate(mode text, fence leasehold.fence) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended((mode || fence.namespace || chr(10) || fence.name) COLLATE "C", 0)
$$;

-- `enter` for the library, which has parsed the fence already. Calling a procedure needs no plan.
CREATE OR REPLACE PROCEDURE leasehold.enter_parsed(f leasehold.fence)
LANGUAGE plpgsql AS $$
DECLARE
    mark leasehold.marks;
    -- Waits while `evict` is about to end this session. An assignment is cheaper than PERFORM.
    ignored text := pg_advisory_lock_shared(1818583411, pg_backend_pid())::text
        || pg_advisory_unlock_shared(1818583411, pg_backend_pid())::text;
BEGIN
    ignored := pg_advisory_xact_lock_shared(leasehold.gate(f.mode, f));
    IF current_setting('transaction_isolation') = 'read committed' OR current_setting('transaction_read_only') = 'on' THEN
        SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name;
    ELSE
        -- The snapshot may be older than a claim. If so, locking the row fails with 40001.
        SELECT * INTO mark FROM leasehold.marks m WHERE m.namespace = f.namespace AND m.name = f.name FOR KEY SHARE;
    END IF;
    IF NOT leasehold.admits(mark, f) THEN
        PERFORM leasehold.refuse(mark, f);
    END IF;
    IF f.mode = 'w' THEN
        -- For the triggers of protected tables.
        ignored := set_config('leasehold.entered',
            coalesce(current_setting('leasehold.entered', true), '') || chr(10) || f.namespace || chr(9) || f.name || chr(10), true);
    END IF;
END $$;

-- Fences the current transaction: the mark cannot change until it ends.
CREATE OR REPLACE FUNCTION leasehold.enter(fence text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    CALL leasehold.enter_parsed(leasehold.parse(fence));
END $$;
