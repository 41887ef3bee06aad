//! Sorts Redis's and the driver's errors into leasehold's kinds.

use leasehold::{Error, ErrorKind, Result};
use redis::{FromRedisValue, RedisError, Value};

use super::config::Address;

const CHECK_LOGIN: &str = "; check the user and password in the URL \
                           (for a sentinel: sentinel_user and sentinel_password)";

/// An error reply, given as `CODE details`. Our scripts write nothing before they can fail so.
pub(crate) fn server_error(reply: &str) -> Error {
    let has = |words: &[&str]| words.iter().any(|word| reply.contains(word));
    let (kind, fix) = if has(&["NOAUTH", "WRONGPASS"]) {
        (ErrorKind::Denied, CHECK_LOGIN)
    } else if has(&["NOPERM", "ACL failure", "user executing the script"]) {
        (ErrorKind::Denied, "; grant the account that permission")
    } else if has(&["OOM "]) {
        (ErrorKind::Unavailable, "; Redis is out of memory: free some or raise maxmemory")
    } else if has(&["MOVED ", "CROSSSLOT"]) {
        (ErrorKind::Invalid, "; this server is part of a cluster: use redis+cluster://")
    } else if has(&["cluster support disabled"]) {
        (ErrorKind::Invalid, "; this server is not part of a cluster: use redis://")
    } else if is_out_of_service(reply)
        || has(&["MISCONF", "NOREPLICAS", "BUSY ", "max number of clients"])
    {
        (ErrorKind::Unavailable, "")
    } else {
        (ErrorKind::Incompatible, "")
    };
    Error::new(kind, format!("Redis answered: {}{fix}", excerpt(reply)))
}

/// As much of an error reply as is fit to show.
pub(crate) fn excerpt(reply: &str) -> String {
    reply.chars().take(300).filter(|c| !c.is_control()).collect()
}

/// Whether another server may have taken over from the one that gave this reply.
pub(super) fn is_out_of_service(reply: &str) -> bool {
    let codes = ["READONLY", "LOADING", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "UNBLOCKED"];
    codes.iter().any(|code| reply.contains(code))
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
