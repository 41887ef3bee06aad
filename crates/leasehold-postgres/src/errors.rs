//! Sorts PostgreSQL's and the driver's errors into leasehold's kinds.

use leasehold::{Error, ErrorKind, Fence};
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::primary;
use crate::standbys::STANDBY_IS_AWAY;

/// The codes with which the relay tells the driver why it has no connection.
pub(crate) const CANNOT_CONNECT: &str = "08001";
pub(crate) const CANNOT_CONNECT_NOW: &str = "57P03";
pub(crate) const READ_ONLY: &str = "25006";
pub(crate) const WRONG_URL: &str = "LH005";
pub(crate) const NOT_TRUSTED: &str = "LH006";

pub(crate) const OUT_OF_MEMORY: &str = "53200";

/// PgBouncer has one code for all its errors. These are the ones that do not pass.
const PGBOUNCER_ERRORS: [(&str, ErrorKind, &str); 5] = [
    ("authentication failed", ErrorKind::Denied, CHECK_ACCOUNT),
    ("no such user", ErrorKind::Denied, CHECK_ACCOUNT),
    ("no such database", ErrorKind::Invalid, ""),
    (
        "unsupported startup parameter",
        ErrorKind::Invalid,
        "; leave it out (a URL's schema=… also sets options), or add it to PgBouncer's ignore_startup_parameters",
    ),
    ("statement pooling mode", ErrorKind::Invalid, "; set PgBouncer's pool_mode to transaction"),
];
const CHECK_ACCOUNT: &str = "; check the user and password in the URL";
const CHECK_FILES: &str = "; check sslrootcert, sslcert and sslkey";

pub(crate) fn sqlstate(error: &sqlx::Error) -> Option<&str> {
    Some(reply(error)?.code())
}

fn reply(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the connection leads to a server that takes no writes.
pub(crate) fn is_not_primary(error: &sqlx::Error) -> bool {
    reply(error).is_some_and(|reply| match reply.code() {
        // How a standby refuses READ WRITE, in any language.
        "0A000" => reply.routine() == Some("call_bool_check_hook"),
        code => code == READ_ONLY || primary::reason(code, reply.message()).is_some(),
    })
}

/// Whether the request was refused because commits are stalled.
fn is_stalled(reply: &PgDatabaseError) -> bool {
    reply.code() == "22P02" && reply.message().contains(STANDBY_IS_AWAY)
}

/// Whether the server has run out of memory.
pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    source(error).and_then(sqlstate) == Some(OUT_OF_MEMORY)
}

/// For a large value, which would exhaust the server again.
pub(crate) fn too_large(error: &Error) -> Error {
    let fix =
        "the server may lack the memory for a value of this size: give it more, or split the value";
    Error::new(error.kind(), format!("{error}; {fix}")).without_retry()
}

/// Whether `error` came from [`is_not_primary`]'s kind of server.
pub(crate) fn came_from_standby(error: &Error) -> bool {
    source(error).is_some_and(is_not_primary)
}

pub(crate) fn leaves_session_usable(error: &sqlx::Error) -> bool {
    reply(error)
        .is_some_and(|it| it.severity() == PgSeverity::Error && !it.code().starts_with("08"))
}

fn source(error: &Error) -> Option<&sqlx::Error> {
    std::error::Error::source(error)?.downcast_ref()
}

/// Whether the server itself turned the request down, and is still there.
pub(crate) fn is_refusal(error: &Error) -> bool {
    error.kind() != ErrorKind::Indeterminate
        && source(error).is_some_and(|error| leaves_session_usable(error) && !is_not_primary(error))
}

/// Whether `code` tells of the server's state or of other sessions, and not of the statement.
pub(crate) fn may_pass(code: &str) -> bool {
    // Connections, conflicts, resources, operators, the system, old snapshots and internal errors.
    const CLASSES: [&str; 7] = ["08", "40", "53", "57", "58", "72", "XX"];
    // A standby, as in a failover; two timeouts; an object or a lock in use.
    const CODES: [&str; 5] = ["25006", "25P03", "25P04", "55006", "55P03"];
    CLASSES.iter().any(|class| code.starts_with(class)) || CODES.contains(&code)
}

/// For an error of the application's own statements. `None` if it is not this driver's.
pub(crate) fn kind_of(cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    let reply = match cause.downcast_ref() {
        Some(sqlx::Error::Database(reply)) => reply,
        Some(Io(_) | Protocol(_) | Tls(_) | PoolTimedOut | PoolClosed | WorkerCrashed) => {
            return Some(ErrorKind::Unavailable);
        }
        Some(_) => return Some(ErrorKind::Invalid),
        // A transparent wrapper shows only the source of the driver's error.
        None => cause.downcast_ref::<Box<dyn DatabaseError>>()?,
    };
    let reply = reply.try_downcast_ref::<PgDatabaseError>()?;
    Some(match reply.code() {
        _ if is_stalled(reply) => ErrorKind::Unavailable,
        "LH001" => ErrorKind::Fenced,
        "42501" => ErrorKind::Denied,
        code if may_pass(code) => ErrorKind::Unavailable,
        _ => ErrorKind::Invalid,
    })
}

/// For a statement inside the application's transaction, whose triggers and constraints can fail it.
pub(crate) fn classify_in_transaction(error: sqlx::Error) -> Error {
    match kind_of(&error) {
        Some(ErrorKind::Invalid) if reply(&error).is_some() => {
            describe("PostgreSQL", (ErrorKind::Invalid, ""), error)
        }
        _ => classify(error, None),
    }
}

/// For a request that presented `fence`, if any.
pub(crate) fn classify(error: sqlx::Error, fence: Option<&Fence>) -> Error {
    if let (Some("LH001"), Some(fence)) = (sqlstate(&error), fence) {
        let to_beat = reply(&error).and_then(|reply| reply.detail()?.parse().ok());
        return fence.refused(to_beat.unwrap_or(0));
    }
    describe("PostgreSQL", kind_and_fix(&error), error)
}

/// For a connection that could not be opened, and so has changed nothing.
pub(crate) fn classify_connecting(error: sqlx::Error, context: &str) -> Error {
    let (kind, fix) = match kind_and_fix(&error) {
        (ErrorKind::Indeterminate, fix) => (ErrorKind::Unavailable, fix),
        // A setting in the URL's `options`.
        (ErrorKind::Incompatible, fix) => (ErrorKind::Invalid, fix),
        other => other,
    };
    describe(context, (kind, fix), error)
}

fn kind_and_fix(error: &sqlx::Error) -> (ErrorKind, &'static str) {
    let text = message(error);
    let is_of_certificate = text.contains("ertificate") || text.contains("UnknownCA");
    let of_pgbouncer = PGBOUNCER_ERRORS.iter().find(|(words, ..)| text.contains(words));
    if let (Some("08P01"), Some(&(_, kind, fix))) = (sqlstate(error), of_pgbouncer) {
        return (kind, fix);
    }
    match sqlstate(error) {
        _ if is_not_primary(error) => {
            (ErrorKind::Unavailable, "; the URL must lead to the primary")
        }
        _ if reply(error).is_some_and(is_stalled) => {
            (ErrorKind::Unavailable, "; `leasehold doctor` names it")
        }
        Some("LH002" | "3D000") => (ErrorKind::Invalid, ""),
        None | Some("28000" | NOT_TRUSTED) if is_of_certificate => (ErrorKind::Denied, CHECK_FILES),
        Some("28000" | "28P01") => (ErrorKind::Denied, CHECK_ACCOUNT),
        Some("42501" | NOT_TRUSTED) => (ErrorKind::Denied, ""),
        // The session was ended, perhaps just after its commit.
        Some(code) if code.starts_with("08") || code.starts_with("57P") => {
            (ErrorKind::Indeterminate, "")
        }
        Some(code) if code.starts_with("42") || code.starts_with("22") => {
            (ErrorKind::Incompatible, "")
        }
        Some(code) if may_pass(code) => (ErrorKind::Unavailable, ""),
        Some(_) => (ErrorKind::Invalid, ""),
        None => match error {
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::ColumnIndexOutOfBounds { .. } => {
                (ErrorKind::Incompatible, "")
            }
            sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => (ErrorKind::Invalid, ""),
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => (ErrorKind::Unavailable, ""),
            _ => (ErrorKind::Indeterminate, ""),
        },
    }
}

fn message(error: &sqlx::Error) -> String {
    let Some(reply) = reply(error) else { return error.to_string() };
    let reason = is_stalled(reply).then_some(STANDBY_IS_AWAY);
    let reason = reason.or_else(|| primary::reason(reply.code(), reply.message()));
    reason.unwrap_or(reply.message()).to_owned()
}

fn describe(context: &str, (kind, fix): (ErrorKind, &str), error: sqlx::Error) -> Error {
    let shown: String = message(&error).chars().take(300).filter(|c| !c.is_control()).collect();
    Error::new(kind, format!("{context}: {shown}{fix}")).with_source(error)
}
