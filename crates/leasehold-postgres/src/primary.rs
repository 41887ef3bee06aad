//! Telling the primary from a server that takes no writes, where reads could be stale.

/// A standby refuses this. It also overrides a default of the role or the database.
pub(crate) const READ_WRITE: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE";

const STANDBY: &str = "this server is a standby";
const RETIRED: &str = "this server takes no writes: default_transaction_read_only is on";

/// Fails on a standby, and on a server that is read-only as a whole, which is how a switchover retires
/// the old primary. If `strict`, any read-only default fails it, as with `target_session_attrs=read-write`.
///
/// A role may lack the right to run `DO`, so this fails by casting its [`reason`] to a number.
pub(crate) fn check(strict: bool) -> String {
    format!(
        "SELECT WHERE CASE WHEN pg_is_in_recovery() THEN '{STANDBY}' \
            WHEN current_setting('default_transaction_read_only') = 'off' THEN NULL \
            WHEN {strict} OR (SELECT source NOT IN ('user', 'database', 'database user', 'client', 'session') \
                FROM pg_catalog.pg_show_all_settings() WHERE name = 'default_transaction_read_only') \
            THEN '{RETIRED}' END::integer > 0"
    )
}

/// Why [`check`] has failed, if the server's error is that failure.
pub(crate) fn reason(code: &str, message: &str) -> Option<&'static str> {
    [STANDBY, RETIRED].into_iter().find(|reason| code == "22P02" && message.contains(reason))
}
