-- The store's own requests are one CALL each, and end their transactions, after an error too. So a
-- client that freezes keeps no lock. Their sessions are at READ COMMITTED, which locks no gaps.

-- Waits until all that the server has shown is on disk. Without a binary log, InnoDB shows a commit
-- a moment before that.
CREATE PROCEDURE IF NOT EXISTS leasehold_flush(of_namespace VARBINARY(256)) SQL SECURITY INVOKER
BEGIN
    IF NOT @@global.log_bin THEN
        INSERT INTO leasehold_floors (namespace) VALUES (of_namespace) ON DUPLICATE KEY UPDATE flushes = flushes + 1;
    END IF;
END //

-- Begins a snapshot, and gives whether the name has a mark, that mark or the prune floor, and the head.
CREATE PROCEDURE IF NOT EXISTS leasehold_begin_read(of_id BINARY(32), of_namespace VARBINARY(256), with_receipts BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    CALL leasehold_require_primary();
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    START TRANSACTION READ ONLY;
    SELECT m.id IS NOT NULL, CAST(COALESCE(m.writer_token, f.highest_token, 0) AS UNSIGNED), m.writer_owner, m.reader_token,
        n.head, IF(with_receipts, n.receipts, NULL)
    FROM (SELECT 1) one
    LEFT JOIN leasehold_marks m ON m.id = of_id
    LEFT JOIN leasehold_names n ON n.id = of_id
    LEFT JOIN leasehold_floors f ON f.namespace = of_namespace;
END //

-- Gives the mark, and then the version and value of the first of `data_keys`, each of which follows its
-- length in four digits. It stops after `enough_bytes`, or before a value of over `most_bytes`.
CREATE PROCEDURE IF NOT EXISTS leasehold_read(
    of_id BINARY(32), of_namespace VARBINARY(256), with_receipts BOOLEAN, data_keys LONGBLOB,
    enough_bytes BIGINT, most_bytes BIGINT, must_last BOOLEAN
) SQL SECURITY INVOKER
BEGIN
    DECLARE place BIGINT DEFAULT 1;
    DECLARE of_key VARBINARY(3000);
    DECLARE size, total BIGINT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_begin_read(of_id, of_namespace, with_receipts);
    each_key: WHILE place < LENGTH(data_keys) AND IFNULL(total, 0) < enough_bytes DO
        SET of_key = SUBSTRING(data_keys, place + 4, CAST(SUBSTRING(data_keys, place, 4) AS UNSIGNED));
        SET place = place + 4 + LENGTH(of_key);
        SELECT MAX(LENGTH(value)) INTO size FROM leasehold_values WHERE id = of_id AND data_key = of_key;
        IF size IS NULL THEN
            SELECT NULL, NULL;
        ELSEIF size > most_bytes THEN
            LEAVE each_key;
        ELSE
            SELECT version, value FROM leasehold_values WHERE id = of_id AND data_key = of_key;
            SET total = IFNULL(total, 0) + size;
        END IF;
    END WHILE;
    COMMIT;
    IF must_last AND total IS NOT NULL THEN
        CALL leasehold_flush(of_namespace);
    END IF;
END //

-- Gives the mark, and then keys.
CREATE PROCEDURE IF NOT EXISTS leasehold_keys(
    of_id BINARY(32), of_namespace VARBINARY(256), first_key BLOB, end_key BLOB, most BIGINT UNSIGNED
) SQL SECURITY INVOKER
BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL leasehold_begin_read(of_id, of_namespace, FALSE);
    SELECT data_key FROM leasehold_values WHERE id = of_id AND data_key >= first_key AND data_key < end_key
    ORDER BY data_key LIMIT most;
    COMMIT;
END //

