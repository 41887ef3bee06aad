//! What the store's scripts answer.

use std::time::{Duration, SystemTime};

use leasehold::adapter::{Claimed, Head, Mark, Values, View, Written};
use leasehold::{Error, ErrorKind, Result, Version};
use redis::{FromRedisValue, Value};

use crate::connection::parse;

const STATUSES: [&str; 8] =
    ["ok", "moved", "conflict", "later", "rejected", "failed", "fenced", "raced"];

/// A status and its fields.
pub(super) struct Reply {
    pub(super) status: &'static str,
    fields: std::vec::IntoIter<Value>,
}

impl Reply {
    /// A refusal becomes an error.
    pub(super) fn read(reply: Value, view: View<'_>) -> Result<Self> {
        let unreadable = || Error::unreadable("a reply from Redis");
        let mut fields = match reply {
            Value::Int(_) => return Ok(Self { status: "ok", fields: vec![reply].into_iter() }),
            Value::Array(fields) => fields.into_iter(),
            _ => return Err(unreadable()),
        };
        let Some(Value::BulkString(status)) = fields.next() else { return Err(unreadable()) };
        let status = STATUSES.into_iter().find(|known| known.as_bytes() == status);
        let mut reply = Self { status: status.ok_or_else(unreadable)?, fields };
        match reply.status {
            "fenced" => Err(view.fence().ok_or_else(unreadable)?.refused(reply.field()?)),
            "raced" => {
                Err(Error::new(ErrorKind::Unavailable, "the name's state changed meanwhile"))
            }
            _ => Ok(reply),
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
        Ok(match self.field()? {
            None => Claimed::unread(head),
            Some(version) => Claimed::new(head, value((version, self.field()?))),
        })
    }

    pub(super) fn mark(mut self) -> Result<Option<Mark>> {
        let Some(writer) = self.field()? else { return Ok(None) };
        let owner = self.field::<Option<String>>()?.map(|owner| owner.parse()).transpose();
        let owner = owner.map_err(|_| Error::unreadable("a mark's owner"))?;
        Ok(Some(Mark::new(writer, owner, self.field()?)))
    }

    pub(super) fn time(mut self) -> Result<SystemTime> {
        let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.field()?));
        time.ok_or_else(|| Error::unreadable("the time from Redis"))
    }

    pub(super) fn values(mut self) -> Result<Values> {
        let head = self.field()?;
        let values = self.field::<Vec<Value>>()?.into_iter().map(|it| parse(it).map(value));
        Ok(Values::new(values.collect::<Result<_>>()?, head))
    }

    pub(super) fn written(mut self) -> Result<Written> {
        match self.status {
            "moved" => self.head().map(Written::Moved),
            "conflict" => Ok(Written::Conflict),
            _ => self.field().map(|version| Written::Applied(Version::new(version))),
        }
    }
}

fn value((version, bytes): (u64, Vec<u8>)) -> Option<leasehold::Value> {
    (version > 0).then(|| leasehold::Value::new(bytes, Version::new(version)))
}
