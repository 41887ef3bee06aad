//! Telling the primary from a server that takes no writes, where reads could be stale.

/// A standby refuses this. It also overrides a default of the role or the database.
pub(crate) const READ_WRITE: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE";

/// Fails on a standby, and on a server that is read-only as a whole, which is how a switchover retires
/// the old primary. If `strict`, any read-only default fails it, as with `target_session_attrs=read-write`.
pub(crate) fn check(strict: bool) -> String {
    format!(
        "DO $$ BEGIN IF pg_is_in_recovery() THEN \
            RAISE 'this server is a standby' USING ERRCODE = 'read_only_sql_transaction'; \
         ELSIF current_setting('default_transaction_read_only') = 'on' THEN \
            IF {strict} OR (SELECT source NOT IN ('user', 'database', 'database user', 'client', 'session') \
                FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only') \
            THEN RAISE 'this server takes no writes: default_transaction_read_only is on' \
                USING ERRCODE = 'read_only_sql_transaction'; \
            END IF; \
         END IF; END $$"
    )
}
