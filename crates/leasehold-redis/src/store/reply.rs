//! What the store's scripts answer.

use leasehold::adapter::{Head, View};
use leasehold::{Error, Result};
use redis::{FromRedisValue, Value};

use crate::connection::parse;

/// A status and its fields.
pub(super) struct Reply {
    pub(super) status: String,
    fields: std::vec::IntoIter<Value>,
}

impl Reply {
    /// A refusal becomes an error.
    pub(super) fn read(reply: Value, view: View<'_>) -> Result<Self> {
        let Value::Array(fields) = reply else {
            return Err(Error::unreadable("a reply from Redis"));
        };
        let mut reply = Self { status: String::new(), fields: fields.into_iter() };
        reply.status = reply.field()?;
        match (reply.status.as_str(), view.fence()) {
            ("fenced", Some(fence)) => Err(fence.refused(reply.field()?)),
            ("ok" | "moved" | "conflict" | "rejected" | "failed", _) => Ok(reply),
            _ => Err(Error::unreadable("a reply from Redis")),
        }
    }

    /// The next field; nil after the last.
    pub(super) fn field<T: FromRedisValue>(&mut self) -> Result<T> {
        parse(self.raw_field())
    }

    /// The next field as it came, even if it is an error.
    pub(super) fn raw_field(&mut self) -> Value {
        self.fields.next().unwrap_or_default()
    }

    pub(super) fn head(mut self) -> Result<Head> {
        Ok(Head::new(self.field()?, self.field()?))
    }
}
