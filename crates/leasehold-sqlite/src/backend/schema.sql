-- One row. Expiry times count from the boot that it names, plus the offset.
CREATE TABLE IF NOT EXISTS leasehold_generation (
    last_token INTEGER NOT NULL,
    boot_id TEXT NOT NULL,
    offset_ms INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO leasehold_generation (last_token, boot_id)
    SELECT 0, '' WHERE NOT EXISTS (SELECT 1 FROM leasehold_generation);

-- Holders and waiters. A name's queue is its rows in token order.
CREATE TABLE IF NOT EXISTS leasehold_entries (
    prefix TEXT NOT NULL,
    name TEXT NOT NULL,
    token INTEGER NOT NULL,
    owner TEXT NOT NULL UNIQUE,
    mode TEXT NOT NULL,
    label TEXT NOT NULL,
    expires_ms INTEGER NOT NULL,
    -- 1 if its owner has not yet learnt that it holds the lock, and 2 if it is asked to stop.
    waiting INTEGER NOT NULL,
    PRIMARY KEY (prefix, name, token)
) STRICT, WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS leasehold_entries_by_expiry ON leasehold_entries (expires_ms);
CREATE INDEX IF NOT EXISTS leasehold_entries_waiting ON leasehold_entries (owner) WHERE waiting;
