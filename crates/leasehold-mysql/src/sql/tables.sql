-- All text is binary, since collations ignore case, accents or trailing spaces. A name's id is the
-- SHA-256 of NAMESPACE:NAME as they stand in a fence's text.

-- The layout's version, and the oldest version that can still use it.
CREATE TABLE IF NOT EXISTS leasehold_layout (layout VARBINARY(64) NOT NULL PRIMARY KEY) ENGINE = InnoDB //

-- Whoever changes a name's mark or data locks this row first.
CREATE TABLE IF NOT EXISTS leasehold_names (
    id BINARY(32) NOT NULL PRIMARY KEY,
    namespace VARBINARY(256) NOT NULL,
    name VARBINARY(1057) NOT NULL,
    claimed_at_ms BIGINT UNSIGNED NOT NULL DEFAULT 0,
    head BIGINT UNSIGNED NOT NULL DEFAULT 0,
    last_version BIGINT UNSIGNED NOT NULL DEFAULT 0,
    receipts MEDIUMBLOB NOT NULL,
    state VARBINARY(1024),
    KEY by_name (namespace, name),
    KEY by_state (namespace, state, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC //

-- Apart from the head, because at SERIALIZABLE a fenced transaction locks what it reads.
CREATE TABLE IF NOT EXISTS leasehold_marks (
    id BINARY(32) NOT NULL PRIMARY KEY,
    writer_token BIGINT UNSIGNED NOT NULL,
    writer_owner VARBINARY(32),
    reader_token BIGINT UNSIGNED NOT NULL,
    -- Twice the writer's token, plus one once a reader has come. So it rises with each claim that shuts someone out.
    era BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB //

-- Fenced transactions share the lock on this row, and a claim is complete when it has its mark's era.
CREATE TABLE IF NOT EXISTS leasehold_gates (
    id BINARY(32) NOT NULL PRIMARY KEY,
    era BIGINT UNSIGNED NOT NULL,
    writer_owner VARBINARY(32)
) ENGINE = InnoDB //

-- A fenced transaction keeps its connection's row locked. So a claim can tell who is in its way without
-- the PROCESS privilege. Two rows of no connection enclose each name's, since MySQL locks the gap that a
-- rollback to a savepoint leaves.
CREATE TABLE IF NOT EXISTS leasehold_entered (
    id BINARY(32) NOT NULL,
    connection_id BIGINT UNSIGNED NOT NULL,
    era BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (id, connection_id)
) ENGINE = InnoDB //

CREATE TABLE IF NOT EXISTS leasehold_values (
    id BINARY(32) NOT NULL,
    data_key VARBINARY(3000) NOT NULL,
    version BIGINT UNSIGNED NOT NULL,
    value LONGBLOB NOT NULL,
    PRIMARY KEY (id, data_key)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC //

CREATE TABLE IF NOT EXISTS leasehold_agenda (
    namespace VARBINARY(256) NOT NULL,
    entry VARBINARY(2800) NOT NULL,
    PRIMARY KEY (namespace, entry)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC //

-- What outlives pruning.
CREATE TABLE IF NOT EXISTS leasehold_floors (
    namespace VARBINARY(256) NOT NULL PRIMARY KEY,
    highest_token BIGINT UNSIGNED NOT NULL DEFAULT 0,
    highest_version BIGINT UNSIGNED NOT NULL DEFAULT 0,
    flushes BIGINT UNSIGNED NOT NULL DEFAULT 0
) ENGINE = InnoDB //

