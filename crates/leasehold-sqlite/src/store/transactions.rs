//! The application's own transactions, fenced.

use std::error::Error as StdError;
use std::time::Duration;

use leasehold::adapter::{SqlStore, View, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Mode, Result};
use sqlx::error::DatabaseError;
use sqlx::sqlite::SqliteError;
use sqlx::{Connection, SqliteConnection};

use super::SqliteStore;
use super::rows::Rows;
use crate::database::{Transaction, commit};

#[async_trait]
impl SqlStore for SqliteStore {
    type Transaction = Transaction;
    type Connection = SqliteConnection;

    async fn begin(&self, fence: &Fence, timeout: Duration) -> Result<Transaction> {
        let mut transaction = match fence.mode() {
            Mode::Writer => self.0.writer(timeout).await?,
            _ => self.0.snapshot(timeout).await?,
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
            Some(_) => commit(transaction).await.map_err(|error| {
                // A deferred constraint of the application's fails the commit, which then rolls back.
                match error.source().and_then(kind_of) {
                    Some(kind @ ErrorKind::Invalid) => {
                        Error::new(kind, error.to_string()).with_source(error)
                    }
                    _ => error,
                }
            }),
            None => {
                Err(Error::new(ErrorKind::Conflict, "a key does not have the required version"))
            }
        }
    }

    fn kind_of(&self, cause: &(dyn StdError + 'static)) -> Option<ErrorKind> {
        kind_of(cause)
    }
}

fn kind_of(cause: &(dyn StdError + 'static)) -> Option<ErrorKind> {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    let reply = match cause.downcast_ref() {
        Some(sqlx::Error::Database(reply)) => reply,
        Some(Io(_) | Protocol(_) | Tls(_) | PoolTimedOut | PoolClosed | WorkerCrashed) => {
            return Some(ErrorKind::Unavailable);
        }
        Some(_) => return Some(ErrorKind::Invalid),
        // A transparent wrapper shows only the source of the driver's error.
        None => cause.downcast_ref::<Box<dyn DatabaseError>>()?,
    };
    let code: i32 = reply.try_downcast_ref::<SqliteError>()?.code()?.parse().ok()?;
    Some(match code & 0xff {
        // ERROR, TOOBIG, CONSTRAINT, MISMATCH, MISUSE and RANGE.
        1 | 18..=21 | 25 => ErrorKind::Invalid,
        // PERM, READONLY, CANTOPEN and AUTH.
        3 | 8 | 14 | 23 => ErrorKind::Denied,
        // CORRUPT and NOTADB.
        11 | 26 => ErrorKind::Incompatible,
        _ => ErrorKind::Unavailable,
    })
}
