//! The application's own transactions, fenced.

use std::time::Duration;

use leasehold::adapter::{SqlStore, View, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Mode, Result};
use sqlx::{Connection, SqliteConnection};

use super::SqliteStore;
use super::rows::Rows;
use crate::database::{Transaction, commit};

#[async_trait]
impl SqlStore for SqliteStore {
    type Transaction = Transaction;
    type Connection = SqliteConnection;

    async fn begin(&self, fence: &Fence, limit: Duration) -> Result<Transaction> {
        let mut transaction = match fence.mode() {
            Mode::Writer => self.0.writer(limit).await?,
            _ => self.0.snapshot(limit).await?,
        };
        Rows::viewed(&mut transaction, View::fenced(fence)).await?;
        Ok(transaction)
    }

    async fn enter(
        &self,
        connection: &mut SqliteConnection,
        fence: &Fence,
        _: Duration,
    ) -> Result<()> {
        if !connection.is_in_transaction() {
            return Err(Error::invalid(
                "a fence protects nothing in autocommit: begin a transaction first",
            ));
        }
        // Before any read, after which SQLite would not wait for the lock.
        let locked = match fence.mode() {
            Mode::Writer => Rows::of(connection, fence).take_write_lock().await,
            _ => Ok(()),
        };
        if !self.0.has_tables(connection).await? {
            return Err(fence.refused(0));
        }
        locked?;
        Rows::viewed(connection, View::fenced(fence)).await.map(drop)
    }

    async fn commit_with(
        &self,
        mut transaction: Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()> {
        match Rows::of(&mut transaction, fence).apply(batch).await? {
            Some(_) => commit(transaction).await,
            None => {
                Err(Error::new(ErrorKind::Conflict, "a key does not have the required version"))
            }
        }
    }
}
