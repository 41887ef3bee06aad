//! Sorts Redis's and the driver's errors into leasehold's kinds.

use std::fmt;

use leasehold::{Error, ErrorKind, Result};
use redis::{FromRedisValue, RedisError, Value};

use super::config::Address;

const CHECK_LOGIN: &str = "; check the user and password in the URL, the pool or the provider \
                           (for a sentinel: sentinel_user and sentinel_password)";
const CHECK_AUTHORITY: &str = "; check the URL's ca, cert and key. If the provider publishes no \
                               authority, as Heroku, ssl_cert_reqs=none turns the check off";

/// Why Redis answered with an error. Many causes share the code `ERR`, and a script's error holds
/// that of its command, so this is read from the text of the whole reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    BadLogin,
    PermissionDenied,
    OutOfMemory,
    /// The server takes connections only from its own host.
    Protected,
    /// Another node of a cluster serves the key.
    Redirected,
    /// The keys of one request lie in several slots.
    CrossSlot,
    NotInCluster,
    Replica,
    /// Another server may have taken over from this one.
    OutOfService,
    /// The server is still the primary, but takes no such request for now.
    Blocked,
    /// A sentinel does not know the service.
    UnknownService,
    /// `COMMAND GETKEYS` was given a command without keys.
    NoKeys,
    /// `COMMAND GETKEYS` was given a misspelt command.
    BadCommand,
    Other,
}

impl Cause {
    /// `reply` is `CODE details`.
    fn read(reply: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| reply.contains(word));
        match reply {
            _ if reply.starts_with("DENIED") => Self::Protected,
            _ if has(&["NOAUTH", "WRONGPASS"]) => Self::BadLogin,
            _ if has(&["NOPERM", "ACL failure", "user executing the script"]) => {
                Self::PermissionDenied
            }
            _ if has(&["OOM "]) => Self::OutOfMemory,
            _ if has(&["MOVED "]) || reply.starts_with("ASK ") => Self::Redirected,
            _ if has(&["CROSSSLOT"]) => Self::CrossSlot,
            _ if has(&["cluster support disabled"]) => Self::NotInCluster,
            _ if has(&["READONLY", "MASTERDOWN"]) => Self::Replica,
            _ if has(&["LOADING", "CLUSTERDOWN", "TRYAGAIN", "UNBLOCKED"]) => Self::OutOfService,
            _ if has(&["MISCONF", "NOREPLICAS", "BUSY ", "max number of clients"]) => Self::Blocked,
            _ if has(&["No such master"]) => Self::UnknownService,
            _ if has(&["no key arguments"]) => Self::NoKeys,
            _ if reply.starts_with("ERR Invalid") => Self::BadCommand,
            _ => Self::Other,
        }
    }

    pub(crate) fn of(error: &redis::ServerError) -> Self {
        Self::read(&reply_text(error))
    }

    /// For the reply to one of the application's commands. That can quote the application's words,
    /// so only its start is read.
    pub(crate) fn of_own_command(reply: &str) -> Self {
        if reply.starts_with("ERR The user executing") || reply.starts_with("ERR ACL") {
            return Self::PermissionDenied;
        }
        Self::read(reply.split_inclusive(' ').next().unwrap_or_default())
    }

    pub(crate) fn kind(self) -> ErrorKind {
        match self {
            Self::BadLogin | Self::PermissionDenied | Self::Protected => ErrorKind::Denied,
            Self::OutOfMemory | Self::Replica | Self::OutOfService | Self::Blocked => {
                ErrorKind::Unavailable
            }
            Self::Redirected | Self::CrossSlot | Self::NotInCluster => ErrorKind::Invalid,
            Self::UnknownService | Self::NoKeys | Self::BadCommand | Self::Other => {
                ErrorKind::Incompatible
            }
        }
    }

    /// What to do about it, as the end of a message.
    fn fix(self) -> &'static str {
        match self {
            Self::BadLogin => CHECK_LOGIN,
            Self::PermissionDenied => "; grant the account that permission",
            Self::OutOfMemory => "; Redis is out of memory: free some or raise maxmemory",
            Self::Protected => "; give the server a password",
            Self::Redirected => "; this server is part of a cluster: use redis+cluster://",
            Self::CrossSlot => "; start each of your own keys with the hash_tag of the lock's name",
            _ => "",
        }
    }
}

/// An error reply, given as `CODE details`. Our scripts write nothing before they can fail so.
pub(crate) fn server_error(reply: &str) -> Error {
    let cause = Cause::read(reply);
    let error =
        Error::new(cause.kind(), format!("Redis answered: {}{}", excerpt(reply), cause.fix()));
    if cause == Cause::OutOfMemory { error.with_source(OutOfMemory) } else { error }
}

#[derive(Debug)]
struct OutOfMemory;

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Redis is at its maxmemory")
    }
}

impl std::error::Error for OutOfMemory {}

pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|source| source.is::<OutOfMemory>())
}

/// As much of an error reply as is fit to show.
pub(crate) fn excerpt(reply: &str) -> String {
    reply.chars().take(300).filter(|c| !c.is_control()).collect()
}

pub(crate) fn reply_text(error: &redis::ServerError) -> String {
    format!("{} {}", error.code(), error.details().unwrap_or_default())
}

/// The server has turned a new connection away with the error reply `CODE details`.
pub(super) fn refusal(address: &Address, reply: &str) -> Error {
    // A server that does not know AUTH repeats its arguments.
    let reply = reply.split(", with args beginning").next().unwrap_or_default();
    let (cause, lower) = (Cause::read(reply), reply.to_ascii_lowercase());
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    // The driver drops the code of a reply to SELECT, and Redis has several ways to refuse AUTH.
    let (kind, fix) = match cause {
        _ if cause.kind() == ErrorKind::Denied => (ErrorKind::Denied, cause.fix()),
        _ if has(&["no permissions"]) => (ErrorKind::Denied, Cause::PermissionDenied.fix()),
        _ if has(&["password", "auth"]) => (ErrorKind::Denied, CHECK_LOGIN),
        _ if has(&["db index"]) => (ErrorKind::Invalid, "; choose another database number"),
        _ if has(&["in cluster mode"]) => {
            (ErrorKind::Invalid, "; use redis+cluster:// without a database number")
        }
        _ => (ErrorKind::Unavailable, ""),
    };
    Error::new(kind, format!("Redis at {address} refused the connection: {}{fix}", excerpt(reply)))
}

/// Nothing was sent.
pub(super) fn connect_error(address: &Address, error: RedisError) -> Error {
    if let Some(code) = error.code() {
        return refusal(address, &format!("{code} {}", error.detail().unwrap_or_default()));
    }
    let text = error.to_string();
    let (kind, fix) = if error.kind() == redis::ErrorKind::AuthenticationFailed {
        (ErrorKind::Denied, CHECK_LOGIN)
    } else if text.contains("UnknownIssuer") || text.contains("CaUsedAsEndEntity") {
        (ErrorKind::Denied, CHECK_AUTHORITY)
    } else if is_certificate_refusal(&text) {
        (ErrorKind::Denied, "; check the URL's ca, cert and key")
    } else {
        (ErrorKind::Unavailable, "")
    };
    Error::new(kind, format!("cannot connect to Redis at {address}: {text}{fix}"))
        .with_source(error)
}

pub(super) fn no_connection(address: &Address) -> Error {
    let message = format!("cannot connect to Redis at {address}: no answer in time");
    Error::new(ErrorKind::Unavailable, message)
}

pub(super) fn no_reply(address: &Address) -> Error {
    Error::new(ErrorKind::Indeterminate, format!("Redis at {address} did not answer in time"))
}

pub(super) fn not_primary(address: &Address) -> Error {
    let message =
        format!("Redis at {address} is a replica (READONLY): give the URL of the primary");
    Error::new(ErrorKind::Unavailable, message)
}

/// The request may have been sent. Under TLS 1.3 a refused client certificate shows only now.
pub(super) fn transport_error(address: &Address, error: RedisError) -> Error {
    if is_certificate_refusal(&error.to_string()) {
        return connect_error(address, error);
    }
    let message = format!("lost the connection to Redis at {address}: {error}");
    Error::new(ErrorKind::Indeterminate, message).with_source(error)
}

pub(super) fn is_certificate_refusal(text: &str) -> bool {
    text.to_ascii_lowercase().contains("certificate") || text.contains("UnknownCA")
}

/// The driver's own message is left out, since it quotes the reply, which may hold user data.
pub(crate) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => Err(server_error(&reply_text(&error))),
        reply => T::from_redis_value(reply).map_err(|_| Error::unreadable("a reply from Redis")),
    }
}
