//! Fencing the application's own SQL transactions.

use crate::adapter::SqlStore;
use crate::meter::Access;
use crate::retry::{Retry, retry_read};
use crate::{Batch, Error, Fenced, Result};

impl<S: SqlStore, A> Fenced<S, A> {
    /// Begins an ordinary transaction for the application's own tables. It cannot commit after a
    /// successor's claim. A reader's is read-only.
    ///
    /// Keep this handle until the transaction has ended, since dropping it releases the lock.
    ///
    /// # Errors
    /// `Fenced`, `LeaseLost`, `Unavailable` or `Denied`, as for any access.
    ///
    /// # Cancel safety
    /// Dropping the future, or the transaction, rolls back.
    pub async fn begin(&self) -> Result<S::Transaction> {
        let begin = retry_read(self.timeout(), |limit| self.store().begin(self.fence(), limit));
        self.access(Access::Transaction, begin).await
    }

    /// Fences a transaction that the application has begun, say at another isolation level. Begin
    /// it after the claim, and enter before reading. Rolling back to an earlier savepoint undoes this.
    ///
    /// # Errors
    /// As [`Fenced::begin`], and `Invalid` outside a transaction. Roll back after any of them.
    ///
    /// # Cancel safety
    /// If the future is dropped, roll back.
    pub async fn enter(&self, transaction: &mut S::Connection) -> Result<()> {
        // One attempt: a failure has aborted the transaction.
        let mut once = Retry::new(self.timeout());
        let enter = once.attempt(|limit| self.store().enter(transaction, self.fence(), limit));
        self.access(Access::Transaction, enter).await.map_err(Error::without_doubt)
    }
}

impl<S: SqlStore> Fenced<S> {
    pub(crate) async fn commit_with(
        &self,
        transaction: S::Transaction,
        batch: &Batch,
    ) -> Result<()> {
        batch.check(self.store().limits())?;
        let mut once = Retry::new(self.timeout());
        let commit = once.attempt(|_| self.store().commit_with(transaction, self.fence(), batch));
        self.access(Access::Write, commit).await
    }
}
