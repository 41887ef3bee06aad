//! What the store's scripts answer.

use leasehold::adapter::{Claimed, Head, Mark, Values, View, Written};
use leasehold::{Error, ErrorKind, Result, Version};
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
            ("raced", _) => {
                Err(Error::new(ErrorKind::Unavailable, "the name's state changed meanwhile"))
            }
            ("ok" | "moved" | "conflict" | "later" | "rejected" | "failed", _) => Ok(reply),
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

    pub(super) fn claimed(mut self) -> Result<Claimed> {
        let head = Head::new(self.field()?, self.field()?);
        Ok(match self.raw_field() {
            Value::Nil => Claimed::unread(head),
            found => Claimed::new(head, value(found)?),
        })
    }

    pub(super) fn mark(mut self) -> Result<Option<Mark>> {
        let Some(writer) = self.field()? else { return Ok(None) };
        let owner = self.field::<Option<String>>()?.map(|owner| owner.parse()).transpose();
        let owner = owner.map_err(|_| Error::unreadable("a mark's owner"))?;
        Ok(Some(Mark::new(writer, owner, self.field()?)))
    }

    pub(super) fn values(mut self) -> Result<Values> {
        let head = self.field()?;
        let values = self.field::<Vec<Value>>()?.into_iter().map(value);
        Ok(Values::new(values.collect::<Result<_>>()?, head))
    }

    pub(super) fn written(mut self) -> Result<Written> {
        match self.status.as_str() {
            "moved" => self.head().map(Written::Moved),
            "conflict" => Ok(Written::Conflict),
            _ => self.field().map(|version| Written::Applied(Version::new(version))),
        }
    }
}

/// From a version and the bytes.
fn value(pair: Value) -> Result<Option<leasehold::Value>> {
    let (version, bytes) = parse(pair)?;
    Ok((version > 0).then(|| leasehold::Value::new(bytes, Version::new(version))))
}
