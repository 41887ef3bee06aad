--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: leasehold; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA leasehold;


--
-- Name: fence; Type: TYPE; Schema: leasehold; Owner: -
--

CREATE TYPE leasehold.fence AS (
	mode text,
	token bigint,
	owner text,
	namespace text COLLATE pg_catalog."C",
	name text COLLATE pg_catalog."C"
);


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: marks; Type: TABLE; Schema: leasehold; Owner: -
--

CREATE TABLE leasehold.marks (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    writer_token bigint DEFAULT 0 NOT NULL,
    writer_owner text,
    reader_token bigint DEFAULT 0 NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    claimed_at timestamp with time zone DEFAULT now() NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    receipts bytea DEFAULT '\x'::bytea NOT NULL,
    state text COLLATE pg_catalog."C"
);


--
-- Name: admits(leasehold.marks, leasehold.fence); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.admits(mark leasehold.marks, fence leasehold.fence) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT coalesce(CASE fence.mode
        WHEN 'w' THEN fence.token = mark.writer_token AND fence.owner = mark.writer_owner
            AND fence.token > mark.reader_token
        ELSE mark.writer_token < fence.token AND fence.token <= mark.reader_token
    END, false)
$$;


--
-- Name: apply(leasehold.fence, text[], bigint[], text[], bytea[]); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.apply(f leasehold.fence, required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: claim(text); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.claim(fence text, OUT head bigint, OUT receipts bytea) RETURNS record
    LANGUAGE plpgsql
    AS $$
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
    IF leasehold.admits(mark, f) THEN
        RETURN;
    ELSIF f.token <= mark.writer_token OR (f.mode = 'w' AND f.token <= mark.reader_token) THEN
        PERFORM leasehold.refuse(mark, f);
    END IF;
    -- Readers after the first shut out nobody.
    IF f.mode = 'w' OR mark.reader_token <= mark.writer_token THEN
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
        epoch = mark.epoch, claimed_at = now()
    WHERE m.namespace = f.namespace AND m.name = f.name;
END $$;


--
-- Name: enter(text); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.enter(fence text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    CALL leasehold.enter_parsed(leasehold.parse(fence));
END $$;


--
-- Name: enter_parsed(leasehold.fence); Type: PROCEDURE; Schema: leasehold; Owner: -
--

CREATE PROCEDURE leasehold.enter_parsed(IN f leasehold.fence)
    LANGUAGE plpgsql
    AS $$
DECLARE
    mark leasehold.marks;
    -- An assignment is cheaper than PERFORM.
    ignored text := pg_advisory_xact_lock_shared(leasehold.gate(f.mode, f));
BEGIN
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


--
-- Name: evict(bigint); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.evict(gate bigint) RETURNS void
    LANGUAGE plpgsql
    SET lock_timeout TO '25ms'
    AS $$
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
                AND (classid::bigint << 32 | objid::bigint) = gate AND granted
            LOOP
                BEGIN
                    PERFORM pg_terminate_backend(blocker);
                EXCEPTION WHEN insufficient_privilege THEN
                    denied := true;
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


--
-- Name: family(regclass); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.family(target regclass) RETURNS SETOF regclass
    LANGUAGE sql
    AS $$
    WITH RECURSIVE family (member) AS (
        SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member::regclass FROM family
$$;


--
-- Name: gate(text, leasehold.fence); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.gate(mode text, fence leasehold.fence) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT hashtextextended((mode || fence.namespace || chr(10) || fence.name) COLLATE "C", 0)
$$;


--
-- Name: lock_or_make_mark(leasehold.fence); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.lock_or_make_mark(f leasehold.fence) RETURNS leasehold.marks
    LANGUAGE plpgsql
    AS $$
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
            RETURN mark;
        END IF;
    END LOOP;
    RAISE 'leasehold: the mark keeps being pruned' USING ERRCODE = 'serialization_failure';
END $$;


--
-- Name: parse(text); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.parse(fence text) RETURNS leasehold.fence
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
END $_$;


--
-- Name: percent_decode(text); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.percent_decode(encoded text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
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


--
-- Name: protect(regclass, text, text, boolean); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.protect(target regclass, name_expression text, namespace text DEFAULT 'leasehold'::text, warn_only boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    action text := format('EXECUTE FUNCTION leasehold.require_fence(%L, %L, %L)',
        name_expression, namespace, CASE WHEN warn_only THEN 'warn' ELSE 'refuse' END);
    member regclass;
BEGIN
    IF num_nulls(target, name_expression, namespace, warn_only) > 0 THEN
        RAISE 'leasehold: no argument of protect may be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    -- A bad expression fails now, and not with the first write.
    EXECUTE format('SELECT array_agg((%s)::text) FROM unnest(NULL::%s[])', name_expression, target);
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


--
-- Name: prune(text); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.prune(fence text) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: refuse(leasehold.marks, leasehold.fence); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.refuse(mark leasehold.marks, fence leasehold.fence) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'leasehold: token % for % is stale or has not been claimed', fence.token, to_json(fence.name)
        USING ERRCODE = 'LH001', DETAIL = greatest(mark.writer_token, mark.reader_token, 0),
            HINT = 'Discard what was read, and acquire the lock again.';
END $$;


--
-- Name: require_fence(); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.require_fence() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$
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
END $_$;


--
-- Name: unprotect(regclass); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.unprotect(target regclass) RETURNS void
    LANGUAGE plpgsql
    SET client_min_messages TO 'warning'
    AS $$
DECLARE
    member regclass;
BEGIN
    -- Parents come first, and take their partitions' row triggers with them.
    FOR member IN SELECT leasehold.family(target) LOOP
        EXECUTE format('DROP TRIGGER IF EXISTS leasehold_rows ON %s', member);
        EXECUTE format('DROP TRIGGER IF EXISTS leasehold_truncate ON %s', member);
    END LOOP;
END $$;


--
-- Name: write(text, bigint, bytea, text, text[], bigint[], text[], bytea[]); Type: FUNCTION; Schema: leasehold; Owner: -
--

CREATE FUNCTION leasehold.write(fence text, follows bigint, new_receipts bytea, new_state text, required_keys text[], required_versions bigint[], changed_keys text[], new_values bytea[], OUT outcome text, OUT number bigint, OUT moved_receipts bytea) RETURNS record
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: data; Type: TABLE; Schema: leasehold; Owner: -
--

CREATE TABLE leasehold.data (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    value bytea NOT NULL
);


--
-- Name: floors; Type: TABLE; Schema: leasehold; Owner: -
--

CREATE TABLE leasehold.floors (
    namespace text NOT NULL COLLATE pg_catalog."C",
    highest_pruned bigint NOT NULL
);


--
-- Name: layout; Type: TABLE; Schema: leasehold; Owner: -
--

CREATE TABLE leasehold.layout (
    layout text NOT NULL
);


--
-- Name: versions; Type: SEQUENCE; Schema: leasehold; Owner: -
--

CREATE SEQUENCE leasehold.versions
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: accounts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.accounts (
    id integer
);


--
-- Data for Name: data; Type: TABLE DATA; Schema: leasehold; Owner: -
--

INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'input', 4, '\x7b2263656e7473223a313939392c226974656d73223a5b22746561222c6e756c6c5d2c2272617465223a302e357d');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'task', 5, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2265623333646536312d363134322d343065392d626638622d663762356338643935343161222c22696e7075745f646967657374223a2263356636613361363131363732393338356336613565316537376231393439343531636337393637363835656237303736396432373663646536396161323331222c227068617365223a7b226973223a2273746172746564227d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393432397d');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'checkpoint', 6, '\x5b312c325d');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'step/applied', 8, '\x7b22696e7075745f646967657374223a2263356636613361363131363732393338356336613565316537376231393439343531636337393637363835656237303736396432373663646536396161323331222c2266697273745f6d73223a313739383139303936393435302c22617474656d70745f6d73223a313739383139303936393435302c22617474656d7074223a323037363534383735343233323331392c22746f6b656e223a342c226f7574636f6d65223a7b226170706c696564223a2272656365697074227d7d');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'step/failed', 10, '\x7b22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c2266697273745f6d73223a313739383139303936393435352c22617474656d70745f6d73223a313739383139303936393435352c22617474656d7074223a333436353431373435373930323732312c22746f6b656e223a342c226f7574636f6d65223a7b226661696c6564223a226465636c696e6564227d7d');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'open/unknown', 11, '\x');
INSERT INTO leasehold.data VALUES ('leasehold', 'crashed', 'step/unknown', 11, '\x7b22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c2266697273745f6d73223a313739383139303936393436312c22617474656d70745f6d73223a313739383139303936393436312c22617474656d7074223a323532323539363639323731383636332c22746f6b656e223a342c226f7574636f6d65223a6e756c6c7d');
INSERT INTO leasehold.data VALUES ('leasehold', 'ready', 'input', 12, '\x6e756c6c');
INSERT INTO leasehold.data VALUES ('leasehold', 'ready', 'task', 12, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2233373931313565312d643665342d343665362d626164342d663830363965333132626435222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a227265616479222c226e6f745f6265666f72655f6d73223a307d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393436357d');
INSERT INTO leasehold.data VALUES ('leasehold', 'cancelled', 'input', 13, '\x6e756c6c');
INSERT INTO leasehold.data VALUES ('leasehold', 'cancelled', 'task', 14, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2261343337306333352d336632332d343562322d393765622d666230316338633332353332222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a2263616e63656c6c6564227d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393437347d');
INSERT INTO leasehold.data VALUES ('leasehold', 'finished', 'result', 17, '\x7b2263656e7473223a313939392c226974656d73223a5b22746561222c6e756c6c5d2c2272617465223a302e357d');
INSERT INTO leasehold.data VALUES ('leasehold', 'finished', 'task', 17, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2235343739353330322d383232322d346664342d613461312d343232326232333138366535222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a2266696e6973686564227d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393438347d');
INSERT INTO leasehold.data VALUES ('leasehold', 'failed', 'task', 20, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2264376535663236372d363263372d346539302d623639312d373966613637313938393561222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a226661696c6564222c22726561736f6e223a226e6f2073746f636b227d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393439307d');
INSERT INTO leasehold.data VALUES ('leasehold', 'parked', 'task', 23, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2230626233613338382d323930652d346431662d386162362d353064643334313664623935222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a227061726b6564227d2c22756e636c65616e5f656e6473223a312c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393530317d');
INSERT INTO leasehold.data VALUES ('leasehold', 'suspended', 'checkpoint', 25, '\x22617070726f76616c22');
INSERT INTO leasehold.data VALUES ('leasehold', 'suspended', 'task', 25, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2237666236306165352d393333342d346534322d613436632d333162646236356661383232222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a2273757370656e646564222c22756e74696c5f6d73223a6e756c6c7d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393530377d');
INSERT INTO leasehold.data VALUES ('leasehold', 'sleeping', 'checkpoint', 27, '\x6e756c6c');
INSERT INTO leasehold.data VALUES ('leasehold', 'sleeping', 'task', 27, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2234653461306262302d356336642d343666642d383931622d343562326165366237626365222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a2273757370656e646564222c22756e74696c5f6d73223a373235383131383430303030307d2c22756e636c65616e5f656e6473223a302c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393531347d');
INSERT INTO leasehold.data VALUES ('leasehold', 'script', 'step/text', 30, '\x7b22696e7075745f646967657374223a2238356565366530316464363033623234666662333832646434376366356333363736343032636461646263306530383438346336616233393135323865393563222c2266697273745f6d73223a313739383139303936393633352c22617474656d70745f6d73223a313739383139303936393633352c22617474656d7074223a333631383036373438363937333838372c22746f6b656e223a31332c226f7574636f6d65223a7b226170706c696564223a2266697273745c6e227d7d');
INSERT INTO leasehold.data VALUES ('leasehold', 'script', 'step/bytes', 32, '\x7b22696e7075745f646967657374223a2263353338306534653431353333623031363961666139303962613037653039343565363732303763613130616138623732656430356636303433366364643830222c2266697273745f6d73223a313739383139303936393736352c22617474656d70745f6d73223a313739383139303936393736352c22617474656d7074223a313333333439343930393036313137302c22746f6b656e223a31332c226f7574636f6d65223a7b226170706c696564223a7b22636f6465223a332c22626173653634223a222f325a70636e4e3043673d3d227d7d7d');
INSERT INTO leasehold.data VALUES ('leasehold', 'script', 'task', 33, '\x7b226c61796f7574223a22312031222c22696e6361726e6174696f6e223a2233316239616435612d313239622d346338652d393437342d396534666133363263376139222c22696e7075745f646967657374223a2237343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227068617365223a7b226973223a227265616479222c226e6f745f6265666f72655f6d73223a313739383139303937303831357d2c22756e636c65616e5f656e6473223a312c22776f6b656e223a66616c73652c22757064617465645f6d73223a313739383139303936393831357d');
INSERT INTO leasehold.data VALUES ('leasehold', '{a}/é %2F:''', '{a}/é %2F:''', 36, '\x00ff');
INSERT INTO leasehold.data VALUES ('leasehold', '{a}/é %2F:''', 'balance', 37, '\x63757272656e74');
INSERT INTO leasehold.data VALUES ('leasehold', 'poolpermit/0', 'job', 38, '\x696e20736c6f742030');


--
-- Data for Name: floors; Type: TABLE DATA; Schema: leasehold; Owner: -
--

INSERT INTO leasehold.floors VALUES ('leasehold', 2);


--
-- Data for Name: layout; Type: TABLE DATA; Schema: leasehold; Owner: -
--

INSERT INTO leasehold.layout VALUES ('1 1');


--
-- Data for Name: marks; Type: TABLE DATA; Schema: leasehold; Owner: -
--

INSERT INTO leasehold.marks VALUES ('leasehold', 'sleeping', 12, '3d5c54681d811d55d6b373c45ac199e1', 0, 1, '2026-12-25 09:29:29.509481+00', 27, '\x000000000000000c000000000000000011de30922303ed5800000000000000020000000000000000', 'sleeping');
INSERT INTO leasehold.marks VALUES ('leasehold', 'crashed', 4, 'fbb1fcbb175721b6db56576d1bcdad55', 0, 2, '2026-12-25 09:29:29.427822+00', 11, '\x000000000000000400000000000000005cf5e822ecc182fb00000000000000070000000000000000', 'runnable');
INSERT INTO leasehold.marks VALUES ('leasehold', 'ready', 5, '9b08024d1d403e97d74ba7409e55538f', 0, 1, '2026-12-25 09:29:29.463825+00', 12, '\x00000000000000050000000000000000d04274f3bdc8ec2800000000000000010000000000000000', 'runnable');
INSERT INTO leasehold.marks VALUES ('leasehold', 'cancelled', 7, '18c16c1912b5bfcba9b9f20f4cf35fc5', 0, 2, '2026-12-25 09:29:29.472882+00', 15, '\x00000000000000070000000000000000061982d8953ee6f800000000000000020000000000000000', 'ended');
INSERT INTO leasehold.marks VALUES ('leasehold', 'finished', 8, 'e0bdf1cf049269190dde55e27b607ea8', 0, 1, '2026-12-25 09:29:29.477288+00', 18, '\x00000000000000080000000000000000388ed1d0c1fd343400000000000000030000000000000000', 'ended');
INSERT INTO leasehold.marks VALUES ('leasehold', 'failed', 9, 'b477c8fcf6946503dfc2c9c2f2419ff3', 0, 1, '2026-12-25 09:29:29.487908+00', 21, '\x00000000000000090000000000000000be8b5b2bc1637b8400000000000000030000000000000000', 'ended');
INSERT INTO leasehold.marks VALUES ('leasehold', 'parked', 10, 'f7b6c21e1732b37051fba3037aa666a8', 0, 1, '2026-12-25 09:29:29.493558+00', 23, '\x000000000000000a00000000000000004cd7d31dbead8e9f00000000000000020000000000000000', 'waiting');
INSERT INTO leasehold.marks VALUES ('leasehold', 'suspended', 11, '4dc09f6f47b3109d7698a702a70c03aa', 0, 1, '2026-12-25 09:29:29.503728+00', 25, '\x000000000000000b00000000000000008f1efcbc1e631de600000000000000020000000000000000', 'waiting');
INSERT INTO leasehold.marks VALUES ('leasehold', 'script', 13, '1a281355d43540381031d6323a7016f2', 0, 1, '2026-12-25 09:29:29.547651+00', 33, '\x000000000000000d00000000000000002f87d0c3a15cbde20000000000000002000000000000001efb0aef9c83dbaceb000000000000000200000000000000205fc988651384bedc00000000000000020000000000000000', 'runnable');
INSERT INTO leasehold.marks VALUES ('leasehold', '{a}/é %2F:''', 15, '3b13da8ab12781314c1d06e4c557363b', 0, 2, '2026-12-25 09:29:29.879074+00', 37, '\x000000000000000f00000000000000001f7b1d6e24a5a3bb00000000000000020000000000000000', NULL);
INSERT INTO leasehold.marks VALUES ('leasehold', 'doc', 16, 'c5a5c9dcae75d51e73db9e0e4cc62ec0', 17, 2, '2026-12-25 09:29:29.922896+00', 0, '\x', NULL);
INSERT INTO leasehold.marks VALUES ('leasehold', 'poolpermit/0', 20, '1f4f3dc551511e3c048cb99d4ee217c7', 0, 1, '2026-12-25 09:29:29.929289+00', 38, '\x00000000000000140000000000000000dad79c0571a6122900000000000000010000000000000000', NULL);


--
-- Data for Name: accounts; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Name: versions; Type: SEQUENCE SET; Schema: leasehold; Owner: -
--

SELECT pg_catalog.setval('leasehold.versions', 38, true);


--
-- Name: data data_pkey; Type: CONSTRAINT; Schema: leasehold; Owner: -
--

ALTER TABLE ONLY leasehold.data
    ADD CONSTRAINT data_pkey PRIMARY KEY (namespace, name, key);


--
-- Name: floors floors_pkey; Type: CONSTRAINT; Schema: leasehold; Owner: -
--

ALTER TABLE ONLY leasehold.floors
    ADD CONSTRAINT floors_pkey PRIMARY KEY (namespace);


--
-- Name: marks marks_epoch_namespace_name_key; Type: CONSTRAINT; Schema: leasehold; Owner: -
--

ALTER TABLE ONLY leasehold.marks
    ADD CONSTRAINT marks_epoch_namespace_name_key UNIQUE (epoch, namespace, name);


--
-- Name: marks marks_pkey; Type: CONSTRAINT; Schema: leasehold; Owner: -
--

ALTER TABLE ONLY leasehold.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (namespace, name);


--
-- Name: marks_by_state; Type: INDEX; Schema: leasehold; Owner: -
--

CREATE INDEX marks_by_state ON leasehold.marks USING btree (namespace, state, name) WHERE (state IS NOT NULL);


--
-- Name: accounts leasehold_rows; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER leasehold_rows AFTER INSERT OR DELETE OR UPDATE ON public.accounts FOR EACH ROW EXECUTE FUNCTION leasehold.require_fence('''account/'' || id', 'leasehold', 'refuse');


--
-- Name: accounts leasehold_truncate; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER leasehold_truncate BEFORE TRUNCATE ON public.accounts FOR EACH STATEMENT EXECUTE FUNCTION leasehold.require_fence('''account/'' || id', 'leasehold', 'refuse');


--
-- PostgreSQL database dump complete
--


