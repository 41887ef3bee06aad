IF NOT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'leasehold' AND tablename = 'layout') THEN

-- The layout's version, and the oldest version that can still use it.
CREATE TABLE leasehold.layout (layout text NOT NULL);

CREATE TABLE leasehold.marks (
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    writer_token bigint NOT NULL DEFAULT 0,
    writer_owner text,
    reader_token bigint NOT NULL DEFAULT 0,
    -- Rises when a claim shuts someone out. Being part of a key, it makes just those updates
    -- conflict with FOR KEY SHARE.
    epoch bigint NOT NULL DEFAULT 0,
    claimed_at timestamptz NOT NULL DEFAULT now(),
    head bigint NOT NULL DEFAULT 0,
    -- Every write leaves a copy of this row, which stays while any snapshot is older. So it has two
    -- receipts at most. More are in `data`, under chr(30) || 'receipts/' || head.
    receipts bytea NOT NULL DEFAULT '',
    state text COLLATE "C",
    PRIMARY KEY (namespace, name),
    UNIQUE (epoch, namespace, name)
);
CREATE INDEX marks_by_state ON leasehold.marks (namespace, state, name) WHERE state IS NOT NULL;

CREATE TABLE leasehold.data (
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (namespace, name, key)
);
CREATE SEQUENCE leasehold.versions;

-- The highest token pruned in each namespace and, under namespace || chr(31), the highest version.
CREATE TABLE leasehold.floors (
    namespace text COLLATE "C" PRIMARY KEY,
    highest_pruned bigint NOT NULL
);


CREATE TYPE leasehold.fence AS (
    mode text, token bigint, owner text, namespace text COLLATE "C", name text COLLATE "C"
);
