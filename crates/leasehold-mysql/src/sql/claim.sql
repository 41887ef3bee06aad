-- Ends the connections whose transactions have entered the name before `new_era`. They are all old
-- holders: no timeout could tell them from a live holder that is slow. If there is none though the caller
-- `has_waited`, it ends those that last entered this name and whose rows have been rolled back.
CREATE PROCEDURE IF NOT EXISTS leasehold_evict(of_id BINARY(32), new_era BIGINT UNSIGNED, has_waited BOOLEAN, INOUT is_denied BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE turn VARCHAR(64) DEFAULT CONCAT('leasehold ', LEFT(HEX(of_id), 40));
    DECLARE blocker, is_free, is_old BIGINT UNSIGNED;
    DECLARE entered CURSOR FOR SELECT connection_id FROM leasehold_entered WHERE id = of_id AND era < new_era ORDER BY connection_id DESC;
    DECLARE traced CURSOR FOR SELECT p.id FROM information_schema.processlist p, leasehold_gates g
        WHERE g.id = of_id AND g.era < new_era
        AND IS_USED_LOCK(CONCAT('leasehold ', LEFT(HEX(of_id), 16), ' ', HEX(g.era), ' ', HEX(p.id))) IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM leasehold_entered e WHERE e.id = of_id AND e.connection_id = p.id);
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET blocker = NULL;
    -- It has ended meanwhile, or belongs to another account.
    DECLARE CONTINUE HANDLER FOR 1094 BEGIN END;
    DECLARE CONTINUE HANDLER FOR 1095 SET is_denied = TRUE;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; DO RELEASE_LOCK(turn); RESIGNAL; END;
    -- Two at once would take each other's locks for those of old holders.
    IF GET_LOCK(turn, 0) THEN
        -- A connection's first transaction has yet to commit its row.
        SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;
        START TRANSACTION;
        OPEN entered;
        FETCH entered INTO blocker;
        WHILE blocker IS NOT NULL DO
            SELECT COUNT(*) INTO is_free FROM leasehold_entered WHERE id = of_id AND connection_id = blocker FOR UPDATE SKIP LOCKED;
            SELECT COUNT(*) INTO is_old FROM leasehold_entered WHERE id = of_id AND connection_id = blocker AND era < new_era;
            IF is_old AND NOT is_free THEN
                SET has_waited = FALSE;
                KILL CONNECTION blocker;
            END IF;
            FETCH entered INTO blocker;
        END WHILE;
        IF has_waited THEN
            OPEN traced;
            FETCH traced INTO blocker;
            WHILE blocker IS NOT NULL DO
                KILL CONNECTION blocker;
                FETCH traced INTO blocker;
            END WHILE;
        END IF;
        COMMIT;
        DO RELEASE_LOCK(turn);
    END IF;
END //

-- Keeps the rows of few connections, for a lock that is held so long that no claim removes them.
CREATE PROCEDURE IF NOT EXISTS leasehold_forget_connections(of_id BINARY(32)) SQL SECURITY INVOKER
BEGIN
    DECLARE turn VARCHAR(64) DEFAULT CONCAT('leasehold ', LEFT(HEX(of_id), 40));
    DECLARE old_one, is_free BIGINT UNSIGNED;
    DECLARE old_ones CURSOR FOR SELECT connection_id FROM leasehold_entered WHERE id = of_id AND era < ~0 ORDER BY connection_id DESC LIMIT 64, 500;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET old_one = NULL;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; DO RELEASE_LOCK(turn); RESIGNAL; END;
    -- As in `leasehold_evict`.
    IF GET_LOCK(turn, 0) THEN
        START TRANSACTION;
        OPEN old_ones;
        FETCH old_ones INTO old_one;
        WHILE old_one IS NOT NULL DO
            SELECT COUNT(*) INTO is_free FROM leasehold_entered WHERE id = of_id AND connection_id = old_one FOR UPDATE SKIP LOCKED;
            IF is_free THEN
                DELETE FROM leasehold_entered WHERE id = of_id AND connection_id = old_one;
            END IF;
            FETCH old_ones INTO old_one;
        END WHILE;
        COMMIT;
        DO RELEASE_LOCK(turn);
    END IF;
END //

-- Moves the gate to `new_era` in the caller's transaction. If fenced transactions have it, it gives up, or
-- with `may_wait` queues for it, ahead of any that begin later.
CREATE PROCEDURE IF NOT EXISTS leasehold_move_gate(
    of_id BINARY(32), new_era BIGINT UNSIGNED, owner VARBINARY(32), may_wait BOOLEAN, OUT is_moved BOOLEAN
) SQL SECURITY INVOKER
BEGIN
    DECLARE old_era BIGINT UNSIGNED;
    SET is_moved = TRUE;
    SELECT MAX(era) INTO old_era FROM leasehold_gates WHERE id = of_id;
    IF old_era < new_era AND NOT may_wait THEN
        SELECT COUNT(*) INTO is_moved FROM leasehold_gates WHERE id = of_id FOR UPDATE SKIP LOCKED;
    END IF;
    IF is_moved AND IFNULL(old_era, 0) < new_era THEN
        INSERT INTO leasehold_gates VALUES (of_id, new_era, owner)
        ON DUPLICATE KEY UPDATE writer_owner = IF(era < new_era, owner, writer_owner), era = GREATEST(era, new_era);
        DELETE FROM leasehold_entered WHERE id = of_id AND era < new_era;
    END IF;
    IF old_era IS NULL THEN
        INSERT IGNORE INTO leasehold_entered VALUES (of_id, 0, ~0), (of_id, ~0, ~0);
    END IF;
END //

-- Ends a request that has waited for a lock in vain.
CREATE PROCEDURE IF NOT EXISTS leasehold_give_up(is_denied BOOLEAN) SQL SECURITY INVOKER
BEGIN
    IF is_denied THEN
        SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = 1095,
            MESSAGE_TEXT = 'leasehold: an old holder''s transaction is in the way, and this account may not end it';
    END IF;
    SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
        MESSAGE_TEXT = 'leasehold: another transaction is in the way, such as a reader''s at SERIALIZABLE, or one that is still rolling back';
END //

-- Raises the mark if the fence outranks it. Then answers as `leasehold_read`, so the caller judges by the mark.
CREATE PROCEDURE IF NOT EXISTS leasehold_claim(
    of_id BINARY(32), of_namespace VARBINARY(256), of_name VARBINARY(1057), token BIGINT UNSIGNED, owner VARBINARY(32),
    data_keys BLOB, most_bytes BIGINT
) SQL SECURITY INVOKER
BEGIN
    DECLARE writer, reader, first_version, new_era BIGINT UNSIGNED;
    DECLARE last_owner VARBINARY(32);
    DECLARE is_raised, is_moved, is_denied BOOLEAN DEFAULT FALSE;
    -- An old holder may have stopped with more than the gate locked: at SERIALIZABLE, or after an error.
    DECLARE EXIT HANDLER FOR 1205
    BEGIN
        ROLLBACK;
        SELECT MAX(IF(owner IS NULL, writer_token * 2 + 1, token * 2)) INTO new_era FROM leasehold_marks
        WHERE id = of_id AND token >= writer_token AND (owner IS NULL OR token > reader_token);
        CALL leasehold_evict(of_id, new_era, TRUE, is_denied);
        CALL leasehold_give_up(is_denied);
    END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_require_primary();
    START TRANSACTION;
    INSERT INTO leasehold_names (id, namespace, name, receipts) VALUES (of_id, of_namespace, of_name, '') ON DUPLICATE KEY UPDATE id = id;
    SELECT MAX(writer_token), MAX(writer_owner), IFNULL(MAX(reader_token), 0) INTO writer, last_owner, reader
    FROM leasehold_marks WHERE id = of_id;
    IF writer IS NULL THEN
        -- Read only now, when no prune of this name can be under way.
        SELECT IFNULL(MAX(highest_token), 0), MAX(highest_version) INTO writer, first_version
        FROM leasehold_floors WHERE namespace = of_namespace;
    END IF;
    IF token > writer AND token > reader THEN
        SET is_raised = TRUE, reader = IF(owner IS NULL, token, reader), writer = IF(owner IS NULL, writer, token);
        SET last_owner = IFNULL(owner, last_owner);
    END IF;
    SET new_era = writer * 2 + (reader > writer);
    IF is_raised THEN
        INSERT INTO leasehold_marks VALUES (of_id, writer, last_owner, reader, new_era)
        ON DUPLICATE KEY UPDATE writer_token = writer, writer_owner = last_owner, reader_token = reader, era = new_era;
        UPDATE leasehold_names
        SET claimed_at_ms = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000,
            head = GREATEST(head, IFNULL(first_version, 0)), last_version = GREATEST(last_version, head)
        WHERE id = of_id;
    END IF;
    IF IF(owner IS NULL, token > writer, token = writer AND owner <=> last_owner AND token > reader) THEN
        CALL leasehold_move_gate(of_id, new_era, owner, FALSE, is_moved);
        -- Before any old holder is ended, so that it can learn why.
        COMMIT;
        IF NOT is_moved THEN
            DO SLEEP(0.025);
            CALL leasehold_evict(of_id, new_era, FALSE, is_denied);
            START TRANSACTION;
            CALL leasehold_move_gate(of_id, new_era, owner, TRUE, is_moved);
            COMMIT;
            SET is_raised = FALSE;
        END IF;
        -- Unless it has made the last change itself.
        IF NOT is_raised THEN
            CALL leasehold_flush(of_namespace);
        END IF;
    ELSE
        ROLLBACK;
    END IF;
    CALL leasehold_read(of_id, of_namespace, TRUE, data_keys, 1, most_bytes, FALSE);
END //

-- Removes a name that has this mark, and tells whether it did. A `reader` of NULL stands for any before
-- the writer. Unless `keys_from` is NULL, no key may be at or above it.
CREATE PROCEDURE IF NOT EXISTS leasehold_remove(
    of_id BINARY(32), of_namespace VARBINARY(256), writer BIGINT UNSIGNED, owner VARBINARY(32), reader BIGINT UNSIGNED, keys_from BLOB
) SQL SECURITY INVOKER
BEGIN
    DECLARE highest, end_era, top_version, has_keys BIGINT UNSIGNED;
    DECLARE is_removed, may_wait, is_denied BOOLEAN DEFAULT FALSE;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR 1205
    BEGIN
        ROLLBACK;
        CALL leasehold_evict(of_id, end_era, TRUE, is_denied);
        CALL leasehold_give_up(is_denied);
    END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_require_primary();
    each_try: WHILE NOT is_removed DO
        START TRANSACTION;
        SELECT MAX(last_version) INTO top_version FROM leasehold_names WHERE id = of_id FOR UPDATE;
        SELECT MAX(GREATEST(writer_token, reader_token)), MAX(era) + 1 INTO highest, end_era FROM leasehold_marks
        WHERE id = of_id AND writer_token = writer AND writer_owner <=> owner AND IFNULL(reader_token = reader, reader_token < writer);
        SET has_keys = FALSE;
        SELECT TRUE INTO has_keys FROM leasehold_values WHERE id = of_id AND data_key >= keys_from LIMIT 1;
        IF top_version IS NULL OR highest IS NULL OR has_keys THEN
            COMMIT;
            CALL leasehold_flush(of_namespace);
            LEAVE each_try;
        END IF;
        CALL leasehold_move_gate(of_id, end_era, NULL, may_wait, is_removed);
        IF is_removed THEN
            DELETE FROM leasehold_values WHERE id = of_id;
            DELETE FROM leasehold_gates WHERE id = of_id;
            DELETE FROM leasehold_entered WHERE id = of_id;
            DELETE FROM leasehold_marks WHERE id = of_id;
            DELETE FROM leasehold_names WHERE id = of_id;
            INSERT INTO leasehold_floors VALUES (of_namespace, highest, top_version, 0) ON DUPLICATE KEY UPDATE
                highest_token = GREATEST(highest_token, highest), highest_version = GREATEST(highest_version, top_version);
        END IF;
        COMMIT;
        IF NOT is_removed THEN
            DO SLEEP(0.025);
            CALL leasehold_evict(of_id, end_era, FALSE, is_denied);
            SET may_wait = TRUE;
        END IF;
    END WHILE;
    SELECT is_removed;
END //

