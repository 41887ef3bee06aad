-- A replica could pass a fence that the primary has refused.
CREATE PROCEDURE IF NOT EXISTS leasehold_require_primary() SQL SECURITY INVOKER
BEGIN
    IF CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only THEN
        SIGNAL SQLSTATE '25006' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = 'leasehold: this server is read-only';
    END IF;
END //

-- Forgets connections that are long gone, for a lock that is held so long that no claim does.
CREATE PROCEDURE IF NOT EXISTS leasehold_forget_connections(of_id BINARY(32)) SQL SECURITY INVOKER
BEGIN
    DECLARE gone, is_free BIGINT UNSIGNED;
    DECLARE old_ones CURSOR FOR SELECT connection_id FROM leasehold_entered
        WHERE id = of_id AND connection_id < CAST(CONNECTION_ID() AS SIGNED) - 10000 LIMIT 256;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET gone = NULL;
    OPEN old_ones;
    FETCH old_ones INTO gone;
    WHILE gone IS NOT NULL DO
        SELECT COUNT(*) INTO is_free FROM leasehold_entered WHERE id = of_id AND connection_id = gone FOR UPDATE SKIP LOCKED;
        IF is_free THEN
            DELETE FROM leasehold_entered WHERE id = of_id AND connection_id = gone;
        END IF;
        FETCH old_ones INTO gone;
    END WHILE;
END //

-- `leasehold_enter` for the library, which has begun a transaction and rolls it back after an error.
-- `owner` is NULL for a reader. A read-only transaction has only its snapshot checked.
CREATE PROCEDURE IF NOT EXISTS leasehold_enter_parsed(of_id BINARY(32), token BIGINT UNSIGNED, owner VARBINARY(32), may_write BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE seen_era, latest_era BIGINT UNSIGNED;
    CALL leasehold_require_primary();
    -- In the snapshot, which must have the whole claim if the application's reads are to be fresh.
    -- Locking first would, for a name without a mark, lock a gap and with it other names' claims.
    SELECT MAX(m.era) INTO seen_era FROM leasehold_marks m JOIN leasehold_gates g ON g.id = of_id AND g.era = m.era
    WHERE m.id = of_id AND IF(owner IS NULL, m.writer_token < token AND token <= m.reader_token,
        m.writer_token = token AND m.writer_owner = owner AND token > m.reader_token);
    IF may_write THEN
        IF seen_era IS NOT NULL THEN
            SELECT MAX(era) INTO latest_era FROM leasehold_gates WHERE id = of_id LOCK IN SHARE MODE;
        END IF;
        -- Also if it is refused, since the error leaves its locks in place.
        INSERT INTO leasehold_entered VALUES (of_id, CONNECTION_ID(), IFNULL(seen_era, 0))
        ON DUPLICATE KEY UPDATE era = IFNULL(seen_era, era);
    END IF;
    IF seen_era IS NULL OR (may_write AND NOT latest_era <=> seen_era) THEN
        SIGNAL SQLSTATE 'LH001' SET MYSQL_ERRNO = 31001,
            MESSAGE_TEXT = 'leasehold: the fence is stale or has not been claimed. Discard what was read, and acquire the lock again';
    ELSEIF may_write AND RAND() < 0.01 THEN
        CALL leasehold_forget_connections(of_id);
    END IF;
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
        -- An error alone would leave the transaction open, and a rollback alone would leave the session in
        -- autocommit. Either way, a client that goes on would write without a fence.
        DECLARE EXIT HANDLER FOR SQLEXCEPTION
        BEGIN
            DECLARE cause INTEGER;
            DECLARE is_replaced BOOLEAN DEFAULT FALSE;
            GET DIAGNOSTICS CONDITION 1 cause = MYSQL_ERRNO;
            BEGIN
                -- Only its owner can end an XA transaction.
                DECLARE EXIT HANDLER FOR 1399, 1614 BEGIN END;
                ROLLBACK AND NO CHAIN NO RELEASE;
                SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
                START TRANSACTION READ ONLY;
                SET is_replaced = TRUE;
            END;
            -- 1020 is how MariaDB refuses to lock a row that is newer than the snapshot.
            IF is_replaced AND cause IN (31001, 1020) THEN
                CALL leasehold_enter_parsed(of_id, token, owner, FALSE);
                SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213,
                    MESSAGE_TEXT = 'leasehold: the transaction''s snapshot is older than the claim. Roll back, and begin again';
            END IF;
            RESIGNAL;
        END;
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
            DELETE FROM leasehold_entered WHERE FALSE;
        END;
        CALL leasehold_enter_parsed(of_id, token, owner, may_write);
    END;
END //

