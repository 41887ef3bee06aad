//! The contract of a store that can fence the application's own transactions.

use std::ops::DerefMut;
use std::time::Duration;

use async_trait::async_trait;

use crate::{Batch, ErrorKind, Fence, Result, Store};

/// A store in a SQL database. See [`Fenced::begin`](crate::Fenced::begin).
#[async_trait]
pub trait SqlStore: Store {
    /// The driver's transaction, which rolls back when dropped.
    type Transaction: DerefMut<Target = Self::Connection> + Send + 'static;
    /// The driver's connection.
    type Connection: Send;

    /// Begins a transaction and enters `fence`. Under a reader's fence it is read-only.
    async fn begin(&self, fence: &Fence, limit: Duration) -> Result<Self::Transaction>;

    /// Checks `fence` inside the connection's open transaction. From then on that transaction
    /// commits a write only if no later claim has committed first.
    async fn enter(
        &self,
        connection: &mut Self::Connection,
        fence: &Fence,
        limit: Duration,
    ) -> Result<()>;

    /// Applies `batch` inside a transaction that has entered `fence`, and commits. The batch names
    /// no state, and the head stays as it is. A failed condition is a `Conflict` and rolls back.
    /// The conditions still hold at the commit, whatever others write under the same fence.
    async fn commit_with(
        &self,
        transaction: Self::Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()>;

    /// What `cause` means, if it is the driver's error for one of the application's statements:
    /// `Unavailable` if the same transaction may succeed later, and otherwise a kind that is not
    /// transient. The default knows no error.
    fn kind_of(&self, _cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
        None
    }
}
