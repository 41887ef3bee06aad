-- A replica could pass a fence that the primary has refused.
CREATE PROCEDURE IF NOT EXISTS leasehold_require_primary() SQL SECURITY INVOKER
BEGIN
    IF CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only THEN
        SIGNAL SQLSTATE '25006' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = 'leasehold: this server is read-only';
    END IF;
END //

-- An error leaves the transaction's locks in place, so a claim must be able to find it.
CREATE PROCEDURE IF NOT EXISTS leasehold_refuse(of_id BINARY(32), may_write BOOLEAN) SQL SECURITY INVOKER
BEGIN
    CALL leasehold_require_primary();
    IF may_write THEN
        INSERT INTO leasehold_entered VALUES (of_id, CONNECTION_ID(), 0) ON DUPLICATE KEY UPDATE era = era;
    END IF;
    SIGNAL SQLSTATE 'LH001' SET MYSQL_ERRNO = 31001,
        MESSAGE_TEXT = 'leasehold: the fence is stale or has not been claimed. Discard what was read, and acquire the lock again';
END //

-- Takes the gate if it is still in `of_era`, and for a writer that of `owner`. The library calls it first in a
-- writer's transaction, `is_blind` to whether there is a mark.
CREATE PROCEDURE IF NOT EXISTS leasehold_pass_gate(of_id BINARY(32), of_era BIGINT UNSIGNED, owner VARBINARY(32), is_blind BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE may_pass BOOLEAN;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    SELECT era = of_era AND (owner IS NULL OR writer_owner <=> owner) AND CONCAT(@@global.read_only) IN ('0', 'OFF')
    INTO may_pass FROM leasehold_gates WHERE id = of_id LOCK IN SHARE MODE;
    IF may_pass THEN
        INSERT INTO leasehold_entered VALUES (of_id, CONNECTION_ID(), of_era) ON DUPLICATE KEY UPDATE era = of_era;
    ELSE
        -- Without a gate it has locked a gap, and with it other names' claims, for as long as its client
        -- might freeze. A procedure has no other way to roll an XA transaction back.
        IF may_pass IS NULL AND is_blind THEN
            KILL CONNECTION CONNECTION_ID();
        END IF;
        CALL leasehold_refuse(of_id, TRUE);
    END IF;
END //

-- Checks a fence in the transaction's snapshot, which must have the whole claim if the application's reads
-- are to be fresh. `owner` is NULL for a reader. A read-only transaction needs no more.
CREATE PROCEDURE IF NOT EXISTS leasehold_enter_parsed(of_id BINARY(32), token BIGINT UNSIGNED, owner VARBINARY(32), may_write BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE seen_era BIGINT UNSIGNED;
    CALL leasehold_require_primary();
    SELECT MAX(m.era) INTO seen_era FROM leasehold_marks m, leasehold_gates g
    WHERE m.id = of_id AND g.id = of_id AND g.era = m.era AND IF(owner IS NULL, m.writer_token < token AND token <= m.reader_token,
        m.writer_token = token AND m.writer_owner = owner AND token > m.reader_token);
    IF seen_era IS NULL THEN
        CALL leasehold_refuse(of_id, may_write);
    ELSEIF may_write THEN
        -- A rollback to a savepoint can take the connection's row away, and leave the gate locked.
        -- This lock of the session's then tells who that may be.
        IF @leasehold_trace IS NOT NULL THEN
            DO RELEASE_LOCK(@leasehold_trace);
        END IF;
        SET @leasehold_trace = CONCAT('leasehold ', LEFT(HEX(of_id), 16), ' ', HEX(seen_era), ' ', HEX(CONNECTION_ID()));
        DO GET_LOCK(@leasehold_trace, 0);
        CALL leasehold_pass_gate(of_id, seen_era, owner, FALSE);
    END IF;
END //

-- An error alone would leave the transaction open, and a rollback alone would leave the session in
-- autocommit. Either way, a client that goes on would write without a fence.
CREATE PROCEDURE IF NOT EXISTS leasehold_abort() SQL SECURITY INVOKER
BEGIN
    -- Only its owner can end an XA transaction.
    DECLARE EXIT HANDLER FOR 1399, 1614 BEGIN END;
    ROLLBACK AND NO CHAIN NO RELEASE;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION READ ONLY;
END //

-- Fences the current transaction: no later claim completes until it ends.
CREATE PROCEDURE IF NOT EXISTS leasehold_enter(fence BLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE of_id BINARY(32) DEFAULT UNHEX(SHA2(SUBSTRING_INDEX(fence, ':', -2), 256));
    DECLARE token BIGINT UNSIGNED;
    DECLARE owner VARBINARY(32);
    DECLARE may_write BOOLEAN DEFAULT TRUE;
    BEGIN
        DECLARE EXIT HANDLER FOR 1305 SIGNAL SQLSTATE 'LH003' SET MYSQL_ERRNO = 31003,
            MESSAGE_TEXT = 'leasehold: a fence protects nothing in autocommit. Begin a transaction first';
        SAVEPOINT leasehold_enter;
        RELEASE SAVEPOINT leasehold_enter;
    END;
    BEGIN
        -- 1020 is how MariaDB refuses to lock a row that is newer than the snapshot.
        DECLARE EXIT HANDLER FOR 31001, 1020
        BEGIN
            CALL leasehold_abort();
            CALL leasehold_enter_parsed(of_id, token, owner, FALSE);
            SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213,
                MESSAGE_TEXT = 'leasehold: the transaction''s snapshot is older than the claim. Roll back, and begin again';
        END;
        DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL leasehold_abort(); RESIGNAL; END;
        IF (CONVERT(fence USING latin1) COLLATE latin1_bin
            REGEXP '^v1:[wr]:[1-9][0-9]{0,15}:[0-9a-f]{32}:[A-Za-z0-9._~%-]+:[A-Za-z0-9._~%-]+$') IS NOT TRUE OR RIGHT(fence, 1) < '%'
        THEN
            SIGNAL SQLSTATE 'LH002' SET MYSQL_ERRNO = 31002,
                MESSAGE_TEXT = 'leasehold: that is not a fence. Pass the text v1:MODE:TOKEN:OWNER:NAMESPACE:NAME unchanged';
        END IF;
        SET token = CAST(SUBSTRING_INDEX(SUBSTRING(fence, 6), ':', 1) AS UNSIGNED);
        SET owner = IF(LEFT(fence, 4) = 'v1:w', LEFT(SUBSTRING_INDEX(fence, ':', -3), 32), NULL);
        BEGIN
            -- A read-only transaction could lock the gate, but not say that it has.
            DECLARE EXIT HANDLER FOR 1792 SET may_write = FALSE;
            INSERT INTO leasehold_entered SELECT of_id, 0, 0 FROM DUAL WHERE FALSE;
        END;
        CALL leasehold_enter_parsed(of_id, token, owner, may_write);
    END;
END //

