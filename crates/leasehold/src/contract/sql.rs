//! The contract of a store that can fence the application's own transactions.

use std::ops::DerefMut;
use std::time::Duration;

use async_trait::async_trait;

use super::batch::Batch;
use super::store::Store;
use crate::error::{ErrorKind, Result};
use crate::fence::Fence;

/// A store in a SQL database. See [`Fenced::begin`](crate::Fenced::begin).
#[async_trait]
pub trait SqlStore: Store {
    /// The driver's transaction, which rolls back when dropped.
    type Transaction: DerefMut<Target = Self::Connection> + Send + 'static;
    /// The driver's connection.
    type Connection: Send;

    /// Begins a transaction and enters `fence`. Under a reader's fence it is read-only.
    ///
    /// - **Atomic:** as [`SqlStore::enter`].
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`, as a new transaction.
    /// - **Not applied:** after any error. The transaction must then roll back, as when the future is
    ///   dropped.
    async fn begin(&self, fence: &Fence, timeout: Duration) -> Result<Self::Transaction>;

    /// Checks `fence` inside the connection's open transaction. From then on that transaction
    /// commits a write only if no later claim has committed first.
    ///
    /// - **Atomic:** the check holds until the commit. A later claim either waits for the transaction
    ///   or ends it.
    /// - **Resent:** never, since a failure may have aborted the transaction.
    /// - **Not applied:** after any error, and the caller rolls back. `Indeterminate` says that the
    ///   connection is gone, and core then asks whether a later claim was the cause.
    async fn enter(
        &self,
        connection: &mut Self::Connection,
        fence: &Fence,
        timeout: Duration,
    ) -> Result<()>;

    /// Applies `batch` inside a transaction that has entered `fence`, and commits. The batch names
    /// no state, and the head stays as it is. A failed condition is a `Conflict` and rolls back.
    /// The conditions still hold at the commit, whatever others write under the same fence.
    ///
    /// - **Atomic:** the batch and the application's statements commit together or not at all.
    /// - **Resent:** never.
    /// - **Not applied:** after any error but `Indeterminate` and `Incompatible`. Only a failure of the
    ///   commit itself is `Indeterminate`.
    async fn commit_with(
        &self,
        transaction: Self::Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()>;

    /// What `cause` means, if it is the driver's error for one of the application's statements:
    /// `Unavailable` if the same transaction may succeed later, and otherwise a kind that is not
    /// transient. The default knows no error. It makes no request.
    fn kind_of(&self, _cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
        None
    }
}
