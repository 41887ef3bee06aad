//! Sorts PostgreSQL's and the driver's errors into leasehold's kinds.

use leasehold::{Error, ErrorKind, Fence};
use sqlx::postgres::PgDatabaseError;

pub(crate) fn sqlstate(error: &sqlx::Error) -> Option<&str> {
    Some(reply(error)?.code())
}

fn reply(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// For a request that presented `fence`, if any.
pub(crate) fn classify(error: sqlx::Error, fence: Option<&Fence>) -> Error {
    let text = reply(&error).map_or_else(|| error.to_string(), |reply| reply.message().to_owned());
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
        (Some(_), _) => (ErrorKind::Unavailable, ""),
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
    let shown: String = text.chars().take(300).filter(|c| !c.is_control()).collect();
    Error::new(kind, format!("PostgreSQL: {shown}{fix}")).with_source(error)
}
