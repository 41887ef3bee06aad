IF NOT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'leasehold' AND tablename = 'leases') THEN

-- Each name's holders, and behind them its waiters. Nobody acts on an expiry without deleting the row,
-- so a renewal needs only that row's lock, and a clock that steps back revives no holder.
CREATE TABLE leasehold.leases (
    prefix text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    token bigint NOT NULL,
    owner uuid NOT NULL,
    is_writer boolean NOT NULL,
    is_holder boolean NOT NULL,
    label text NOT NULL,
    -- For a member of a semaphore.
    permits integer,
    -- Names the channel on which it is woken.
    client bigint NOT NULL,
    joined_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    is_asked_to_stop boolean NOT NULL DEFAULT false,
    PRIMARY KEY (prefix, name, token)
-- Renewals fit in their pages, and vacuum never locks the table in order to shorten it.
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX leases_by_owner ON leasehold.leases (owner);
CREATE INDEX leases_that_wait ON leasehold.leases (prefix, name, token) WHERE NOT is_holder;
-- The layout's version, and the oldest version that can still use it.
COMMENT ON TABLE leasehold.leases IS 'leasehold layout 1 1';

-- A token is the next of these plus its prefix's lift. Both only rise, whereas setval could lower a
-- sequence from which others draw meanwhile.
CREATE SEQUENCE leasehold.tokens;
CREATE TABLE leasehold.token_lifts (prefix text COLLATE "C" PRIMARY KEY, lift bigint NOT NULL);

CREATE FUNCTION leasehold.name_lock(prefix text, name text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(('l' || prefix || chr(10) || name) COLLATE "C", 0) $$;

-- The first live entry of a name, or its first live waiter. The caller has locked the name.
CREATE FUNCTION leasehold.first_lease(of_prefix text, of_name text, at timestamptz, must_wait boolean)
RETURNS leasehold.leases LANGUAGE plpgsql AS $$
DECLARE
    entry leasehold.leases;
BEGIN
    LOOP
        IF must_wait THEN
            SELECT * INTO entry FROM leasehold.leases l
            WHERE l.prefix = of_prefix AND l.name = of_name AND NOT l.is_holder ORDER BY l.token LIMIT 1;
        ELSE
            SELECT * INTO entry FROM leasehold.leases l WHERE l.prefix = of_prefix AND l.name = of_name ORDER BY l.token LIMIT 1;
        END IF;
        IF NOT FOUND OR entry.expires_at > at THEN
            RETURN entry;
        END IF;
        -- Waits for a renewal that has yet to commit, and then spares the row.
        DELETE FROM leasehold.leases l
        WHERE l.prefix = of_prefix AND l.name = of_name AND l.token = entry.token AND l.expires_at <= at;
    END LOOP;
END $$;

-- Makes holders of the waiters whose turn has come, and gives them. The caller has locked the name.
CREATE FUNCTION leasehold.let_in(of_prefix text, of_name text, at timestamptz)
RETURNS leasehold.leases[] LANGUAGE plpgsql AS $$
DECLARE
    front leasehold.leases;
    waiter leasehold.leases;
    admitted leasehold.leases[] := '{}';
BEGIN
    LOOP
        waiter := leasehold.first_lease(of_prefix, of_name, at, true);
        EXIT WHEN waiter.token IS NULL;
        front := leasehold.first_lease(of_prefix, of_name, at, false);
        EXIT WHEN front.token < waiter.token AND (front.is_writer OR waiter.is_writer);
        UPDATE leasehold.leases l SET is_holder = true WHERE l.prefix = of_prefix AND l.name = of_name AND l.token = waiter.token;
        IF FOUND THEN
            admitted := admitted || waiter;
        END IF;
        EXIT WHEN waiter.is_writer;
    END LOOP;
    RETURN admitted;
END $$;

-- Applies operations in order, at READ COMMITTED. Their kinds are 'w' and 'r', to join as a writer or a
-- reader ('W' and 'R' without waiting), 'release', 'revoke', 'ask' and 'lift'. A number is a TTL in
-- milliseconds, the token of a holder, or a floor.
--
-- Each gives a row: 'holds' or 'waits' with a token, 'yes', 'no', or 'locked' if it has to be sent again
-- with `may_block`. Other rows tell of the caller's own waiters, as a notification would. A last one,
-- 'standbys', says that the commit waits for some, and when the server started.
CREATE FUNCTION leasehold.change_leases(
    caller bigint, may_block boolean, timeout_ms integer, should_sweep boolean, kinds text[], prefixes text[], names text[],
    owners uuid[], numbers bigint[], labels text[], permit_counts bigint[]
) RETURNS TABLE (outcome text, granted bigint, front_ms bigint, news text)
-- A kept plan must suit a table that is mostly empty, and at times huge.
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    kind text;
    of_prefix text;
    of_name text;
    lock_key bigint;
    at timestamptz;
    own leasehold.leases;
    front leasehold.leases;
    entry leasehold.leases;
    last_token bigint;
    woken leasehold.leases[] := '{}';
    -- A release that a crash undoes only leaves a lease to expire.
    must_last boolean := false;
    has_waiters boolean;
    ignored text := set_config('lock_timeout', timeout_ms::text, true);
BEGIN
    FOR place IN 1..cardinality(kinds) LOOP
        kind := kinds[place];
        of_prefix := prefixes[place];
        of_name := names[place];
        outcome := 'no';
        granted := NULL;
        front_ms := NULL;
        lock_key := leasehold.name_lock(of_prefix, CASE kind WHEN 'lift' THEN '' ELSE of_name END);
        -- Waiting among several names could deadlock, and would let one hold up the others.
        IF may_block THEN
            ignored := pg_advisory_xact_lock(lock_key);
        ELSIF NOT pg_try_advisory_xact_lock(lock_key) THEN
            outcome := 'locked';
            RETURN NEXT;
            CONTINUE;
        END IF;
        -- Only now: a request that has waited would otherwise act on an old time, or with an old token.
        at := clock_timestamp();

        IF kind = 'lift' THEN
            must_last := true;
            INSERT INTO leasehold.token_lifts AS t VALUES (of_prefix, greatest(numbers[place] - nextval('leasehold.tokens'), 0))
            ON CONFLICT (prefix) DO UPDATE SET lift = greatest(t.lift, excluded.lift);
            RETURN NEXT;
            CONTINUE;
        ELSIF length(kind) = 1 THEN
            must_last := true;
            own := NULL;
            own.is_writer := kind IN ('w', 'W');
            own.is_holder := true;
            SELECT l.token INTO last_token FROM leasehold.leases l
            WHERE l.prefix = of_prefix AND l.name = of_name ORDER BY l.token DESC LIMIT 1;
            IF FOUND THEN
                woken := woken || leasehold.let_in(of_prefix, of_name, at);
                SELECT * INTO entry FROM leasehold.leases l WHERE l.owner = owners[place] FOR UPDATE;
                IF entry.expires_at > at THEN
                    UPDATE leasehold.leases l SET expires_at = greatest(l.expires_at, at + numbers[place] * interval '1 ms')
                    WHERE l.owner = entry.owner;
                    own := entry;
                ELSIF FOUND THEN
                    DELETE FROM leasehold.leases l WHERE l.owner = entry.owner;
                END IF;
                front := leasehold.first_lease(of_prefix, of_name, at, false);
                front_ms := ceil(date_part('epoch', front.expires_at - at) * 1000);
                IF own.token IS NULL AND front.token IS NOT NULL THEN
                    own.is_holder := NOT own.is_writer AND NOT front.is_writer
                        AND (leasehold.first_lease(of_prefix, of_name, at, true)).token IS NULL;
                END IF;
            END IF;
            IF own.token IS NULL AND (own.is_holder OR kind IN ('w', 'r')) THEN
                -- Logical replication moves rows and not sequences, so the queue's tokens may be ahead.
                INSERT INTO leasehold.leases VALUES (of_prefix, of_name,
                    greatest(last_token + 1, nextval('leasehold.tokens')
                        + coalesce((SELECT t.lift FROM leasehold.token_lifts t WHERE t.prefix = of_prefix), 0)),
                    owners[place], own.is_writer, own.is_holder, labels[place], nullif(permit_counts[place], 0), caller,
                    at, at + numbers[place] * interval '1 ms')
                RETURNING token INTO own.token;
            END IF;
            granted := own.token;
            outcome := CASE WHEN granted IS NULL THEN 'no' WHEN own.is_holder THEN 'holds' ELSE 'waits' END;
            RETURN NEXT;
            CONTINUE;
        END IF;

        IF kind = 'release' THEN
            DELETE FROM leasehold.leases l WHERE l.owner = owners[place]
            RETURNING l.expires_at, l.permits,
                EXISTS (SELECT FROM leasehold.leases w WHERE w.prefix = of_prefix AND w.name = of_name AND NOT w.is_holder)
            INTO own.expires_at, own.permits, has_waiters;
        ELSE
            has_waiters := true;
            must_last := true;
            woken := woken || leasehold.let_in(of_prefix, of_name, at);
            UPDATE leasehold.leases l SET is_asked_to_stop = true
            WHERE l.prefix = of_prefix AND l.name = of_name AND l.token = numbers[place] AND l.is_holder AND l.expires_at > at
            RETURNING * INTO own;
            IF kind = 'revoke' THEN
                DELETE FROM leasehold.leases l WHERE l.owner = own.owner;
            END IF;
        END IF;
        IF own.expires_at > at THEN
            outcome := 'yes';
        END IF;
        RETURN NEXT;
        IF has_waiters THEN
            woken := woken || leasehold.let_in(of_prefix, of_name, at);
        END IF;
        IF own.permits IS NOT NULL THEN
            SELECT * INTO entry FROM leasehold.leases l WHERE l.prefix = of_prefix AND l.name = of_name AND l.expires_at > at
            ORDER BY l.token OFFSET own.permits - 1 LIMIT 1;
            IF FOUND THEN
                -- Grants nothing: it only asks this member to look at its place.
                entry.token := 0;
                woken := woken || entry;
            END IF;
        END IF;
    END LOOP;

    FOREACH entry IN ARRAY woken LOOP
        outcome := 'news';
        news := replace(entry.owner::text, '-', '') || ' ' || entry.token;
        IF entry.client = caller THEN
            RETURN NEXT;
        ELSE
            ignored := pg_notify('leasehold_turn_' || entry.client, news);
        END IF;
    END LOOP;
    -- Of names that nobody has asked for again. Last, so that it waits for nothing with these rows locked.
    IF should_sweep THEN
        DELETE FROM leasehold.leases l WHERE l.owner = ANY (ARRAY(
            SELECT s.owner FROM leasehold.leases s WHERE s.owner IS NOT NULL AND s.expires_at < statement_timestamp()
            LIMIT 10000 FOR UPDATE SKIP LOCKED));
    END IF;
    IF NOT must_last THEN
        ignored := set_config('synchronous_commit', 'off', true);
        RETURN;
    ELSIF current_setting('synchronous_commit') = 'off' THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;
    IF current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local' THEN
        RETURN QUERY SELECT 'standbys', (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint, NULL::bigint, NULL;
    END IF;
END $$;

-- `change_leases` for one acquire or release, with its rows as text. Mostly nobody else wants the name, and
-- then this takes a route that costs a third less. That route can only accept.
CREATE PROCEDURE leasehold.change_lease(
    caller bigint, kind text, of_prefix text, of_name text, of_owner uuid, ttl_ms bigint, of_label text, INOUT answer text DEFAULT NULL
) LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = 2000 AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(leasehold.name_lock(of_prefix, of_name)) THEN
        answer := 'locked';
    ELSIF kind = 'release' THEN
        DELETE FROM leasehold.leases l WHERE l.owner = of_owner AND l.expires_at > clock_timestamp() AND l.permits IS NULL
            AND NOT EXISTS (SELECT FROM leasehold.leases w WHERE w.prefix = of_prefix AND w.name = of_name AND NOT w.is_holder)
        RETURNING CASE WHEN set_config('synchronous_commit', 'off', true) IS NOT NULL THEN 'yes' END INTO answer;
    ELSIF current_setting('synchronous_commit') <> 'off' AND current_setting('synchronous_standby_names') = '' THEN
        INSERT INTO leasehold.leases SELECT of_prefix, of_name,
            nextval('leasehold.tokens') + coalesce((SELECT t.lift FROM leasehold.token_lifts t WHERE t.prefix = of_prefix), 0),
            of_owner, kind IN ('w', 'W'), true, of_label, NULL, caller, clock_timestamp(), clock_timestamp() + ttl_ms * interval '1 ms'
        WHERE NOT EXISTS (SELECT FROM leasehold.leases l WHERE l.prefix = of_prefix AND l.name = of_name)
        RETURNING 'holds,' || token INTO answer;
    END IF;
    IF answer IS NULL THEN
        SELECT string_agg(format('%s,%s,%s,%s', c.outcome, c.granted, c.front_ms, c.news), ';') INTO answer
        FROM leasehold.change_leases(caller, false, 2000, false, ARRAY[kind], ARRAY[of_prefix], ARRAY[of_name],
            ARRAY[of_owner], ARRAY[ttl_ms], ARRAY[of_label], '{0}') c;
    END IF;
END $$;

-- Extends entries, and never waits. Each gives a row: 'holds' or 'waits' with its token, 'gone', 'locked',
-- or 'due' for a waiter that nothing is in the way of any more.
CREATE FUNCTION leasehold.renew_leases(owners uuid[], ttls_ms bigint[])
RETURNS TABLE (outcome text, granted bigint, is_asked boolean)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    own leasehold.leases;
    at timestamptz;
    ignored text;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;
    FOR place IN 1..cardinality(owners) LOOP
        SELECT * INTO own FROM leasehold.leases l WHERE l.owner = owners[place] FOR UPDATE SKIP LOCKED;
        at := clock_timestamp();
        IF own.expires_at > at THEN
            -- A late copy must not shorten it after the clock has stepped back.
            UPDATE leasehold.leases l SET expires_at = greatest(l.expires_at, at + ttls_ms[place] * interval '1 ms')
            WHERE l.owner = own.owner;
            outcome := 'holds';
            IF NOT own.is_holder THEN
                PERFORM FROM leasehold.leases l WHERE l.prefix = own.prefix AND l.name = own.name AND l.token < own.token
                    AND l.expires_at > at AND (l.is_writer OR own.is_writer) ORDER BY l.token LIMIT 1;
                outcome := CASE WHEN FOUND THEN 'waits' ELSE 'due' END;
            END IF;
        ELSIF FOUND THEN
            outcome := 'gone';
        ELSE
            PERFORM FROM leasehold.leases l WHERE l.owner = owners[place];
            outcome := CASE WHEN FOUND THEN 'locked' ELSE 'gone' END;
        END IF;
        granted := own.token;
        is_asked := own.is_asked_to_stop;
        RETURN NEXT;
    END LOOP;
END $$;

END IF;

