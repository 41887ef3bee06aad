//! Fencing the application's own SQL transactions.

use futures_util::future::join_all;

use super::handle::Fenced;
use crate::contract::batch::Batch;
use crate::contract::sql::SqlStore;
use crate::error::{ErrorKind, Result};
use crate::meter::Access;
use crate::retry::{Retry, retry_read};

impl<S: SqlStore, A> Fenced<S, A> {
    /// Begins an ordinary transaction for the application's own tables. It cannot commit after a
    /// successor's claim. A reader's is read-only.
    ///
    /// Keep this handle until the transaction has ended, since dropping it releases the lock.
    ///
    /// On PostgreSQL and MySQL a successor's claim ends the transaction's session, so that its next statement
    /// fails with the driver's error. [`Fenced::check`] then tells whether that was the cause.
    ///
    /// # Errors
    /// `Fenced`, `LeaseLost`, `Unavailable` or `Denied`, as for any access. Waiting behind other
    /// transactions for a connection does not count toward the timeout.
    ///
    /// # Cancel safety
    /// Dropping the future, or the transaction, rolls back.
    pub async fn begin(&self) -> Result<S::Transaction> {
        let begin = retry_read(self.timeout(), |timeout| self.store().begin(self.fence(), timeout));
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
        self.enter_after(&[], transaction).await
    }

    /// Enters a transaction that the fences of `earlier` have entered.
    pub(super) async fn enter_after(
        &self,
        earlier: &[Self],
        transaction: &mut S::Connection,
    ) -> Result<()> {
        // One attempt: a failure has aborted the transaction.
        let mut once = Retry::new(self.timeout());
        let enter = once.attempt(|timeout| self.store().enter(transaction, self.fence(), timeout));
        match self.access(Access::Transaction, enter).await {
            // The connection is gone. The successor of any of these locks may have ended it.
            Err(error) if error.kind() == ErrorKind::Indeterminate => {
                let answers = join_all(earlier.iter().chain([self]).map(Self::ask_store)).await;
                let mut errors = answers.into_iter().filter_map(Result::err);
                let refusal = errors.find(|error| error.kind() == ErrorKind::Fenced);
                Err(refusal.unwrap_or_else(|| error.without_doubt()))
            }
            entered => entered,
        }
    }

    /// Whether the store still passes the fence, after a transaction has failed. Unlike
    /// [`Fenced::check`] it asks even if the lease is over, and not for long.
    pub(crate) async fn ask_store(&self) -> Result<()> {
        let head =
            retry_read(self.timeout() / 2, |timeout| self.store().head(self.fence(), timeout));
        head.await.map(drop).inspect_err(|error| self.note(Access::Transaction, error))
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
