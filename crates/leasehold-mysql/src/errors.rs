//! Sorts the server's and the driver's errors into leasehold's kinds.

use leasehold::ErrorKind::{
    Conflict, Denied, Fenced, Incompatible, Indeterminate, Invalid, Unavailable,
};
use leasehold::{Error, ErrorKind};
use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;

pub(crate) const ALREADY_THERE: u16 = 1304;
/// Also what `leasehold_enter` says of an old snapshot.
pub(crate) const DEADLOCK: u16 = 1213;
const READ_ONLY: [u16; 3] = [1290, 1836, 1874];
/// What a statement gets that would end a fenced transaction, or comes after a deadlock in one.
const XA_STATE: u16 = 1399;

fn reply(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

pub(crate) fn number(error: &Error) -> Option<u16> {
    Some(reply(std::error::Error::source(error)?.downcast_ref()?)?.number())
}

pub(crate) fn is_not_primary(error: &sqlx::Error) -> bool {
    reply(error).is_some_and(|reply| READ_ONLY.contains(&reply.number()))
}

pub(crate) fn leaves_session_usable(error: &sqlx::Error) -> bool {
    reply(error).is_some_and(|reply| {
        let is_fatal = reply.code().is_some_and(|state| state.starts_with("08"));
        !is_fatal && known(reply).is_some_and(|(kind, _)| kind != Indeterminate)
    })
}

/// What an error of the server means whatever the statement was, and what to do about it.
fn known(reply: &MySqlDatabaseError) -> Option<(ErrorKind, &'static str)> {
    Some(match reply.number() {
        number if READ_ONLY.contains(&number) => {
            (Unavailable, "; the URL must lead to the primary")
        }
        1045 | 1698 => (Denied, "; check the user and password in the URL"),
        1095 => (
            Denied,
            "; have all holders use one account, or grant CONNECTION ADMIN (on MySQL, SYSTEM_USER too if the holder has that)",
        ),
        3159 => (Denied, "; the server demands TLS"),
        // Grants, hosts, expired passwords and locked accounts.
        1044 | 1130 | 1142 | 1143 | 1227 | 1370 | 1820 | 1862 | 3118 | 4151 => (Denied, ""),
        1046 | 1049 => (Invalid, "; name a database that exists"),
        1153 => (Invalid, "; raise max_allowed_packet"),
        1665 => (Invalid, "; set binlog_format to ROW or MIXED"),
        XA_STATE if reply.message().contains("ROLLBACK ONLY") => (Unavailable, ""),
        // Locks and deadlocks, and then connections, disks and memory.
        1020 | 1205 | 1213 | 1402 | 1613 | 1614 | 3572 => (Unavailable, ""),
        1040 | 1129 | 1203 | 1226 | 1461 | 1021 | 1114 | 1037 | 1038 | 1041 => (Unavailable, ""),
        // A shutdown, a kill, a timeout or a failure in a commit, and then the network.
        1053 | 1180 | 1317 | 1927 | 1969 | 3024 | 4031 | 1152 | 1154..=1161 => (Indeterminate, ""),
        31001 => (Fenced, ""),
        31002 | 31003 => (Invalid, ""),
        31004 => (Conflict, ""),
        _ => return None,
    })
}

/// For an error of the application's own statements. `None` if it is not this driver's.
pub(crate) fn kind_of(cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    let reply = match cause.downcast_ref() {
        Some(sqlx::Error::Database(reply)) => reply,
        Some(Io(_) | Protocol(_) | Tls(_) | PoolTimedOut | PoolClosed | WorkerCrashed) => {
            return Some(Unavailable);
        }
        Some(_) => return Some(Invalid),
        // A transparent wrapper shows only the source of the driver's error.
        None => cause.downcast_ref::<Box<dyn DatabaseError>>()?,
    };
    Some(match known(reply.try_downcast_ref()?) {
        Some((Indeterminate, _)) => Unavailable,
        Some((kind, _)) => kind,
        None => Invalid,
    })
}

/// For leasehold's own statements.
pub(crate) fn classify(error: sqlx::Error) -> Error {
    describe("MySQL", kind_and_fix(&error), error)
}

/// For a connection that could not be opened, and so has changed nothing.
pub(crate) fn classify_connecting(error: sqlx::Error, context: &str) -> Error {
    let kind_and_fix = match (&error, kind_and_fix(&error)) {
        (sqlx::Error::Configuration(cause), _) if cause.to_string().contains("RSA") => {
            (Invalid, "; this account's password can be sent only over TLS")
        }
        (sqlx::Error::Io(_) | sqlx::Error::Tls(_), _) if is_of_certificate(&error) => {
            (Denied, "; check ssl-ca, ssl-cert and ssl-key")
        }
        (sqlx::Error::Protocol(cause), _) if cause.contains("plugin") => {
            (Invalid, "; use an account with mysql_native_password or caching_sha2_password")
        }
        (_, (Indeterminate, fix)) => (Unavailable, fix),
        // A charset, collation or time zone of the URL's.
        (_, (Incompatible, fix)) => (Invalid, fix),
        (_, other) => other,
    };
    describe(context, kind_and_fix, error)
}

fn is_of_certificate(error: &sqlx::Error) -> bool {
    let text = error.to_string();
    text.contains("ertificate") || text.contains("UnknownCA")
}

fn kind_and_fix(error: &sqlx::Error) -> (ErrorKind, &'static str) {
    let Some(reply) = reply(error) else {
        let is_url = matches!(error, sqlx::Error::Configuration(_) | sqlx::Error::Tls(_));
        return (if is_url { Invalid } else { Indeterminate }, "");
    };
    let is_of_statement = |state: &str| state.starts_with("42") || state.starts_with("22");
    known(reply).unwrap_or(match reply.number() {
        // A time zone and a collation.
        1298 | 1273 => (Invalid, ""),
        _ if reply.code().is_some_and(is_of_statement) => (Incompatible, ""),
        _ => (Indeterminate, ""),
    })
}

fn describe(context: &str, (kind, fix): (ErrorKind, &str), error: sqlx::Error) -> Error {
    let message = reply(&error).map_or_else(|| error.to_string(), |it| it.message().to_owned());
    let shown: String = message.chars().take(300).filter(|c| !c.is_control()).collect();
    Error::new(kind, format!("{context}: {shown}{fix}")).with_source(error)
}

pub(crate) fn unreadable() -> Error {
    Error::unreadable("a reply from MySQL")
}
