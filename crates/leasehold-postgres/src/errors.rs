//! Sorts PostgreSQL's and the driver's errors into leasehold's kinds.

use leasehold::{Error, ErrorKind, Fence};
use sqlx::error::DatabaseError;
use sqlx::postgres::PgDatabaseError;

pub(crate) fn sqlstate(error: &sqlx::Error) -> Option<&str> {
    Some(reply(error)?.code())
}

fn reply(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the server itself turned the request down, and is still there.
pub(crate) fn is_refusal(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|source| source.downcast_ref());
    error.kind() != ErrorKind::Indeterminate && source.and_then(reply).is_some()
}

/// Whether `code` tells of the server's state or of other sessions, and not of the statement.
fn may_pass(code: &str) -> bool {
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
    Some(match reply.try_downcast_ref::<PgDatabaseError>()?.code() {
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
            describe(ErrorKind::Invalid, error, "")
        }
        _ => classify(error, None),
    }
}

/// For a request that presented `fence`, if any.
pub(crate) fn classify(error: sqlx::Error, fence: Option<&Fence>) -> Error {
    let text = message(&error);
    let bad_account = (ErrorKind::Denied, "; check the user and password in the URL");
    let (kind, fix) = match (sqlstate(&error), fence) {
        (Some("LH001"), Some(fence)) => {
            let to_beat = reply(&error).and_then(|reply| reply.detail()?.parse().ok());
            return fence.refused(to_beat.unwrap_or(0));
        }
        (Some("LH002" | "3D000"), _) => (ErrorKind::Invalid, ""),
        (Some("28000" | "28P01"), _) => bad_account,
        // PgBouncer has one code for all its errors.
        (Some("08P01"), _) if text.contains("authentication failed") => bad_account,
        (Some("42501"), _) => (ErrorKind::Denied, ""),
        // The session was ended, perhaps just after its commit.
        (Some(code), _) if code.starts_with("08") || code.starts_with("57P") => {
            (ErrorKind::Indeterminate, "")
        }
        (Some(code), _) if code.starts_with("42") || code.starts_with("22") => {
            (ErrorKind::Incompatible, "")
        }
        (Some(code), _) if may_pass(code) => (ErrorKind::Unavailable, ""),
        (Some(_), _) => (ErrorKind::Invalid, ""),
        (None, _) if text.contains("ertificate") || text.contains("UnknownCA") => {
            (ErrorKind::Denied, "; check sslrootcert, sslcert and sslkey")
        }
        (None, _) => match error {
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::ColumnIndexOutOfBounds { .. } => {
                (ErrorKind::Incompatible, "")
            }
            sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => (ErrorKind::Invalid, ""),
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => (ErrorKind::Unavailable, ""),
            _ => (ErrorKind::Indeterminate, ""),
        },
    };
    describe(kind, error, fix)
}

fn message(error: &sqlx::Error) -> String {
    reply(error).map_or_else(|| error.to_string(), |reply| reply.message().to_owned())
}

fn describe(kind: ErrorKind, error: sqlx::Error, fix: &str) -> Error {
    let shown: String = message(&error).chars().take(300).filter(|c| !c.is_control()).collect();
    Error::new(kind, format!("PostgreSQL: {shown}{fix}")).with_source(error)
}
