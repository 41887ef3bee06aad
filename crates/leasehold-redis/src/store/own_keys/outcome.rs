//! What the application's work gave, and whether a failure may have left writes behind.

use leasehold::{Error, ErrorKind, Result};
use redis::{FromRedisValue, Value};

use super::work::Work;
use crate::connection::{Cause, excerpt, reply_text};
use crate::store::reply::Reply;

/// From here on, Lua's numbers skip integers.
const FIRST_INEXACT: u64 = 1 << 53;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Access {
    /// Of the kinds, only `Indeterminate` admits that something may have changed.
    fn failure(self, what: &str) -> Error {
        match self {
            Self::Read => Error::invalid(what),
            Self::Write => Error::new(
                ErrorKind::Indeterminate,
                format!("{what}; what was written until then stays, so read before going on"),
            ),
        }
    }

    fn script_failure(self, reason: &str) -> Error {
        self.failure(&format!("the script failed: {}", excerpt(reason)))
    }
}

pub(super) fn outcome<T: FromRedisValue>(
    mut reply: Reply,
    work: &Work<'_>,
    access: Access,
) -> Result<T> {
    let result = reply.raw_field();
    match (reply.status, work, result) {
        ("ok", _, Value::ServerError(error)) => Err(access.script_failure(&reply_text(&error))),
        ("ok", Work::Commands(_), replies) if is_rounded(&replies) => Err(access.failure(
            "the commands ran, but a reply holds an integer of 2^53 or more, which Lua rounds",
        )),
        // The driver's own message would quote the reply.
        ("ok", _, result) => T::from_redis_value(result).map_err(|_| {
            let wanted = std::any::type_name::<T>();
            access.failure(&format!("the work ran, but its reply does not convert to {wanted}"))
        }),
        ("rejected", _, reason) => {
            Err(Error::invalid(format!("the script does not compile: {}", excerpt(&text(reason)))))
        }
        (_, Work::Script { .. }, reason) => Err(access.script_failure(&text(reason))),
        (_, Work::Commands(_), reason) => {
            Err(command_failure(reply.field()?, &text(reason), access))
        }
    }
}

fn command_failure(position: usize, reason: &str, access: Access) -> Error {
    let what = format!("command {position} failed: {}", excerpt(reason));
    if position > 1 {
        return access.failure(&what);
    }
    // A command that fails changes nothing.
    match Cause::of_own_command(reason).kind() {
        ErrorKind::Incompatible => Error::invalid(what),
        kind => Error::new(kind, what),
    }
}

fn is_rounded(reply: &Value) -> bool {
    match reply {
        Value::Int(number) => number.unsigned_abs() >= FIRST_INEXACT,
        Value::Array(replies) => replies.iter().any(is_rounded),
        _ => false,
    }
}

fn text(reason: Value) -> String {
    String::from_utf8_lossy(&Vec::<u8>::from_redis_value(reason).unwrap_or_default()).into_owned()
}
