CREATE TABLE IF NOT EXISTS leasehold_marks (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    writer_token INTEGER NOT NULL,
    writer_owner TEXT,
    reader_token INTEGER NOT NULL,
    claimed_at_ms INTEGER NOT NULL,
    head INTEGER NOT NULL DEFAULT 0,
    receipts BLOB NOT NULL DEFAULT x'',
    state TEXT,
    PRIMARY KEY (namespace, name)
) STRICT;
CREATE INDEX IF NOT EXISTS leasehold_marks_by_state ON leasehold_marks (namespace, state, name)
    WHERE state IS NOT NULL;

CREATE TABLE IF NOT EXISTS leasehold_values (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (namespace, name, key)
) STRICT;

-- What outlives pruning.
CREATE TABLE IF NOT EXISTS leasehold_namespaces (
    namespace TEXT PRIMARY KEY,
    highest_pruned INTEGER NOT NULL DEFAULT 0,
    last_version INTEGER NOT NULL DEFAULT 0
) STRICT;
