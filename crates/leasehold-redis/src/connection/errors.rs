//! Sorts Redis's and the driver's errors into leasehold's kinds.

use leasehold::{Error, ErrorKind, Result};
use redis::{FromRedisValue, RedisError, Value};

use super::config::Address;

const CHECK_LOGIN: &str = "; check the user and password in the URL \
                           (for a sentinel: sentinel_user and sentinel_password)";

/// Why Redis answered with an error. Many causes share the code `ERR`, and a script's error holds
/// that of its command, so this is read from the text of the whole reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    BadLogin,
    PermissionDenied,
    OutOfMemory,
    InCluster,
    NotInCluster,
    /// The server is a replica.
    ReadOnly,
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
            _ if has(&["NOAUTH", "WRONGPASS"]) => Self::BadLogin,
            _ if has(&["NOPERM", "ACL failure", "user executing the script"]) => {
                Self::PermissionDenied
            }
            _ if has(&["OOM "]) => Self::OutOfMemory,
            _ if has(&["MOVED ", "CROSSSLOT"]) => Self::InCluster,
            _ if has(&["cluster support disabled"]) => Self::NotInCluster,
            _ if has(&["READONLY"]) => Self::ReadOnly,
            _ if has(&["LOADING", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "UNBLOCKED"]) => {
                Self::OutOfService
            }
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
            Self::BadLogin | Self::PermissionDenied => ErrorKind::Denied,
            Self::OutOfMemory | Self::ReadOnly | Self::OutOfService | Self::Blocked => {
                ErrorKind::Unavailable
            }
            Self::InCluster | Self::NotInCluster => ErrorKind::Invalid,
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
            Self::InCluster => "; this server is part of a cluster: use redis+cluster://",
            Self::NotInCluster => "; this server is not part of a cluster: use redis://",
            _ => "",
        }
    }
}

/// An error reply, given as `CODE details`. Our scripts write nothing before they can fail so.
pub(crate) fn server_error(reply: &str) -> Error {
    let cause = Cause::read(reply);
    Error::new(cause.kind(), format!("Redis answered: {}{}", excerpt(reply), cause.fix()))
}

/// As much of an error reply as is fit to show.
pub(crate) fn excerpt(reply: &str) -> String {
    reply.chars().take(300).filter(|c| !c.is_control()).collect()
}

pub(crate) fn reply_text(error: &redis::ServerError) -> String {
    format!("{} {}", error.code(), error.details().unwrap_or_default())
}

/// Nothing was sent.
pub(super) fn connect_error(address: &Address, error: RedisError) -> Error {
    let text = error.to_string();
    let refused = error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"));
    let (kind, fix) = if refused {
        (ErrorKind::Denied, CHECK_LOGIN)
    } else if is_certificate_refusal(&text) {
        (ErrorKind::Denied, "; check the URL's ca, cert and key")
    } else if text.contains("DB index") {
        (ErrorKind::Invalid, "; choose another database number")
    } else {
        (ErrorKind::Unavailable, "")
    };
    Error::new(kind, format!("cannot connect to Redis at {address}: {text}{fix}"))
        .with_source(error)
}

/// The request may have been sent. Under TLS 1.3 a refused client certificate shows only now.
pub(super) fn transport_error(address: &Address, error: RedisError) -> Error {
    if is_certificate_refusal(&error.to_string()) {
        return connect_error(address, error);
    }
    let message = format!("lost the connection to Redis at {address}: {error}");
    Error::new(ErrorKind::Indeterminate, message).with_source(error)
}

fn is_certificate_refusal(text: &str) -> bool {
    text.to_ascii_lowercase().contains("certificate") || text.contains("UnknownCA")
}

/// The driver's own message is left out, since it quotes the reply, which may hold user data.
pub(crate) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => Err(server_error(&reply_text(&error))),
        reply => T::from_redis_value(reply).map_err(|_| Error::unreadable("a reply from Redis")),
    }
}
