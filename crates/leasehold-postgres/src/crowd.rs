//! Lets small requests share a transaction while all of the store's connections are in use, or the
//! server is overloaded.
//!
//! Such a transaction hardly waits for a lock, so that one name cannot hold up the others. If the server
//! turns it down, for that or any other reason, nothing has changed and each request is sent alone.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Batcher, subject_of};
use leasehold::{Name, Result};

use crate::database::Database;
use crate::errors::is_refusal;
use crate::reads::unreadable;
use crate::request::{Columns, END_OF_PART, Reply, Request};

/// The most that one request may send, or read of one value, in a shared transaction.
pub(crate) const MAX_SHARED_BYTES: usize = 16 << 10;
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '20ms'; ";

/// Requests whose rows are `T`.
pub(crate) struct Crowd<T: Columns + 'static> {
    usual: Batcher<Transactions<T, 8>>,
    /// An overloaded server does more with fewer and larger transactions.
    frugal: Batcher<Transactions<T, 1>>,
}

struct Transactions<T, const IN_FLIGHT: usize> {
    database: Arc<Database>,
    are_changes: bool,
    rows: PhantomData<fn() -> T>,
}

struct Part {
    subject: u64,
    sql: String,
    is_urgent: bool,
}

impl<T: Columns> Crowd<T> {
    pub(crate) fn new(database: &Arc<Database>, are_changes: bool) -> Self {
        let [one, other] = [(); 2].map(|()| Arc::clone(database));
        Self {
            usual: Batcher::new(Transactions { database: one, are_changes, rows: PhantomData }),
            frugal: Batcher::new(Transactions { database: other, are_changes, rows: PhantomData }),
        }
    }

    /// The rows of `sql`, or `None` if the caller is to send it alone.
    pub(crate) async fn share(
        &self,
        name: &Name,
        sql: impl FnOnce() -> String,
        is_urgent: bool,
        timeout: Duration,
    ) -> Result<Option<Vec<T>>> {
        let part = || Part { subject: subject_of(name), sql: sql(), is_urgent };
        match &self.usual.sender().database {
            database if database.is_overloaded() => self.frugal.call(part(), timeout).await,
            database if database.is_crowded() => self.usual.call(part(), timeout).await,
            _ => Ok(None),
        }
    }
}

impl<T: Columns + 'static, const IN_FLIGHT: usize> BatchSender for Transactions<T, IN_FLIGHT> {
    type Call = Part;
    type Reply = Option<Vec<T>>;

    /// A claim takes four of the server's locks, of which it has 64 for each connection by default.
    const MAX_CALLS: usize = 16;
    const MAX_IN_FLIGHT: usize = IN_FLIGHT;
    const MAY_MIX_TIMEOUTS: bool = false;

    fn subject(part: &Part) -> Option<u64> {
        Some(part.subject)
    }

    fn is_urgent(part: &Part) -> bool {
        part.is_urgent
    }

    async fn send(&self, parts: Vec<Part>, timeout: Duration) -> Result<Vec<Result<Self::Reply>>> {
        let statements = Vec::from_iter(parts.iter().flat_map(|part| [&*part.sql, END_OF_PART]));
        let sql = LOCK_TIMEOUT.to_owned() + &statements.join("; ");
        let reply = match self.are_changes {
            true => self.database.change_in_parts(Request::new(&sql), timeout).await,
            false => self.database.run(Request::new(&sql), timeout).await,
        };
        let Reply { rows, part_sizes, .. } = match reply {
            Err(error) if is_refusal(&error) => {
                return Ok(parts.iter().map(|_| Ok(None)).collect());
            }
            reply => reply?,
        };
        if part_sizes.len() != parts.len() {
            return Err(unreadable());
        }
        let mut rows = rows.into_iter();
        Ok(part_sizes
            .into_iter()
            .map(|size| Ok(Some(rows.by_ref().take(size).collect())))
            .collect())
    }
}
