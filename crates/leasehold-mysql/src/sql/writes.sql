-- Applies a batch, unless a condition fails. The caller has locked the name's row.
--
-- Each item of a batch is its kind, the length of its key in 4 digits, a number in 20, the key, and for a
-- put as many bytes as the number says. The conditions come first: 'v' for a version and 'a' for absent.
-- Then 'p' puts, 'd' deletes, and '+' and '-' change the agenda.
--
-- The application's transaction may have an old snapshot, and at REPEATABLE READ it would lock a gap for a
-- row that is missing, and so deadlock with other names. With `is_shared`, such a row is made first.
CREATE PROCEDURE IF NOT EXISTS leasehold_apply(
    of_id BINARY(32), of_namespace VARBINARY(256), batch LONGBLOB, new_version BIGINT UNSIGNED, is_shared BOOLEAN, OUT is_applied BOOLEAN
) SQL SECURITY INVOKER
BEGIN
    DECLARE place BIGINT DEFAULT 1;
    DECLARE kind BINARY(1);
    DECLARE number, stored_version BIGINT UNSIGNED;
    DECLARE of_key VARBINARY(3000);
    SET is_applied = TRUE;
    WHILE is_applied AND place < LENGTH(batch) DO
        SET kind = SUBSTRING(batch, place, 1), number = CAST(SUBSTRING(batch, place + 5, 20) AS UNSIGNED),
            of_key = SUBSTRING(batch, place + 25, CAST(SUBSTRING(batch, place + 1, 4) AS UNSIGNED));
        SET place = place + 25 + LENGTH(of_key);
        IF is_shared AND kind IN ('v', 'a', 'd') THEN
            INSERT INTO leasehold_values VALUES (of_id, of_key, 0, '') ON DUPLICATE KEY UPDATE version = version;
        END IF;
        IF kind IN ('v', 'a') THEN
            SELECT NULLIF(MAX(version), 0) INTO stored_version FROM leasehold_values WHERE id = of_id AND data_key = of_key FOR UPDATE;
            SET is_applied = stored_version <=> IF(kind = 'v', number, NULL);
        END IF;
        IF kind = 'p' THEN
            REPLACE INTO leasehold_values VALUES (of_id, of_key, new_version, SUBSTRING(batch, place, number));
            SET place = place + number;
        ELSEIF kind = 'd' OR (is_shared AND kind IN ('v', 'a') AND stored_version IS NULL) THEN
            DELETE FROM leasehold_values WHERE id = of_id AND data_key = of_key;
        ELSEIF kind = '+' OR (is_shared AND kind = '-') THEN
            INSERT INTO leasehold_agenda VALUES (of_namespace, of_key) ON DUPLICATE KEY UPDATE entry = entry;
        END IF;
        IF kind = '-' THEN
            DELETE FROM leasehold_agenda WHERE namespace = of_namespace AND entry = of_key;
        END IF;
    END WHILE;
END //

-- Gives 'fenced' and the token to beat, 'moved' and the head, 'conflict', or 'applied' and the version.
-- `lane` is NULL for the name's own head.
CREATE PROCEDURE IF NOT EXISTS leasehold_write(
    of_id BINARY(32), of_namespace VARBINARY(256), token BIGINT UNSIGNED, owner VARBINARY(32), lane VARBINARY(32),
    followed BIGINT UNSIGNED, new_receipts MEDIUMBLOB, new_state VARBINARY(1024), batch LONGBLOB
) SQL SECURITY INVOKER
BEGIN
    DECLARE outcome VARBINARY(8) DEFAULT 'conflict';
    DECLARE number, new_version, to_beat BIGINT UNSIGNED DEFAULT 0;
    DECLARE head_receipts MEDIUMBLOB;
    DECLARE is_admitted, is_applied BOOLEAN DEFAULT FALSE;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_require_primary();
    START TRANSACTION;
    SELECT head, receipts, last_version + 1 INTO number, head_receipts, new_version FROM leasehold_names WHERE id = of_id FOR UPDATE;
    SELECT new_version > 0 AND writer_token = token AND writer_owner <=> owner AND token > reader_token, GREATEST(writer_token, reader_token)
    INTO is_admitted, to_beat FROM leasehold_marks WHERE id = of_id;
    IF lane IS NOT NULL THEN
        SET number = 0, head_receipts = '';
        SELECT version, value INTO number, head_receipts FROM leasehold_values WHERE id = of_id AND data_key = lane;
    END IF;
    IF NOT is_admitted THEN
        SET outcome = 'fenced', number = to_beat;
    ELSEIF number <> followed THEN
        SET outcome = 'moved';
    ELSE
        CALL leasehold_apply(of_id, of_namespace, batch, new_version, FALSE, is_applied);
    END IF;
    IF is_applied THEN
        SET outcome = 'applied', number = new_version;
        UPDATE leasehold_names SET last_version = new_version, state = IFNULL(new_state, state),
            head = IF(lane IS NULL, new_version, head), receipts = IF(lane IS NULL, new_receipts, receipts)
        WHERE id = of_id;
        IF lane IS NOT NULL THEN
            REPLACE INTO leasehold_values VALUES (of_id, lane, new_version, new_receipts);
        END IF;
    END IF;
    COMMIT;
    IF outcome = 'moved' THEN
        CALL leasehold_flush(of_namespace);
    END IF;
    SELECT outcome, number, IF(outcome = 'moved', head_receipts, NULL);
END //

-- Applies a batch without a fence, and tells whether its conditions held.
CREATE PROCEDURE IF NOT EXISTS leasehold_post(of_id BINARY(32), of_namespace VARBINARY(256), batch LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE new_version BIGINT UNSIGNED;
    DECLARE is_applied BOOLEAN DEFAULT FALSE;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_require_primary();
    START TRANSACTION;
    SELECT MAX(last_version) + 1 INTO new_version FROM leasehold_names WHERE id = of_id FOR UPDATE;
    IF new_version IS NOT NULL THEN
        CALL leasehold_apply(of_id, of_namespace, batch, new_version, FALSE, is_applied);
    END IF;
    UPDATE leasehold_names SET last_version = new_version WHERE id = of_id AND is_applied;
    COMMIT;
    SELECT is_applied;
END //

-- Applies a batch in the application's transaction, which has entered the name's fence. The error keeps a
-- commit in the same message from running.
CREATE PROCEDURE IF NOT EXISTS leasehold_record(of_id BINARY(32), of_namespace VARBINARY(256), token BIGINT UNSIGNED, batch LONGBLOB)
SQL SECURITY INVOKER
BEGIN
    DECLARE new_version, latest_era BIGINT UNSIGNED;
    DECLARE is_applied BOOLEAN;
    SELECT MAX(last_version) + 1 INTO new_version FROM leasehold_names WHERE id = of_id FOR UPDATE;
    -- A claim that has yet to get the gate has raised the mark already.
    SELECT MAX(era) INTO latest_era FROM leasehold_marks WHERE id = of_id LOCK IN SHARE MODE;
    IF NOT latest_era <=> token * 2 THEN
        CALL leasehold_refuse(of_id, FALSE);
    END IF;
    CALL leasehold_apply(of_id, of_namespace, batch, new_version, TRUE, is_applied);
    IF NOT is_applied THEN
        SIGNAL SQLSTATE 'LH004' SET MYSQL_ERRNO = 31004, MESSAGE_TEXT = 'a key does not have the required version';
    END IF;
    UPDATE leasehold_names SET last_version = new_version WHERE id = of_id;
END //

-- Gives a digit for each move: whether it was made. A move is the entry to remove and the entry to add,
-- each after its length in four digits, and empty for none.
CREATE PROCEDURE IF NOT EXISTS leasehold_reschedule(of_namespace VARBINARY(256), moves LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE place BIGINT DEFAULT 1;
    DECLARE old_entry, new_entry VARBINARY(2800);
    DECLARE is_made INTEGER;
    DECLARE made BLOB DEFAULT '';
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_require_primary();
    START TRANSACTION;
    WHILE place < LENGTH(moves) DO
        SET old_entry = SUBSTRING(moves, place + 4, CAST(SUBSTRING(moves, place, 4) AS UNSIGNED));
        SET place = place + 4 + LENGTH(old_entry);
        SET new_entry = SUBSTRING(moves, place + 4, CAST(SUBSTRING(moves, place, 4) AS UNSIGNED));
        SET place = place + 4 + LENGTH(new_entry), is_made = 1;
        IF old_entry <> '' THEN
            SELECT COUNT(*) INTO is_made FROM leasehold_agenda WHERE namespace = of_namespace AND entry = old_entry FOR UPDATE SKIP LOCKED;
            IF is_made THEN
                DELETE FROM leasehold_agenda WHERE namespace = of_namespace AND entry = old_entry;
            END IF;
        END IF;
        IF is_made AND new_entry <> '' THEN
            INSERT INTO leasehold_agenda VALUES (of_namespace, new_entry) ON DUPLICATE KEY UPDATE entry = entry;
        END IF;
        SET made = CONCAT(made, is_made);
    END WHILE;
    COMMIT;
    SELECT made;
END //

-- Removes all of a scratch namespace.
CREATE PROCEDURE IF NOT EXISTS leasehold_erase(of_namespace VARBINARY(256)) SQL SECURITY INVOKER
BEGIN
    DECLARE of_id BINARY(32);
    DECLARE ids CURSOR FOR SELECT id FROM leasehold_names WHERE namespace = of_namespace;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET of_id = NULL;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    START TRANSACTION;
    OPEN ids;
    FETCH ids INTO of_id;
    -- Name by name, since a join may lock the rows of others.
    WHILE of_id IS NOT NULL DO
        DELETE FROM leasehold_names WHERE id = of_id;
        DELETE FROM leasehold_values WHERE id = of_id;
        DELETE FROM leasehold_marks WHERE id = of_id;
        DELETE FROM leasehold_gates WHERE id = of_id;
        DELETE FROM leasehold_entered WHERE id = of_id;
        FETCH ids INTO of_id;
    END WHILE;
    DELETE FROM leasehold_agenda WHERE namespace = of_namespace;
    DELETE FROM leasehold_floors WHERE namespace = of_namespace;
    COMMIT;
END //

