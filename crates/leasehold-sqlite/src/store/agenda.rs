//! The agenda: the keys of the empty name in `leasehold_values`. Callers supply the transaction.

use leasehold::Result;
use leasehold::adapter::Move;
use sqlx::{SqliteConnection, query};

use crate::errors::failure;

pub(super) struct Agenda<'a> {
    pub(super) connection: &'a mut SqliteConnection,
    pub(super) namespace: &'a str,
}

impl Agenda<'_> {
    /// Adds or removes `entry`, and tells whether that has changed anything.
    pub(super) async fn set(&mut self, entry: &str, is_added: bool) -> Result<bool> {
        let change = query(match is_added {
            true => "INSERT OR IGNORE INTO leasehold_values VALUES (?, '', ?, 0, x'')",
            false => "DELETE FROM leasehold_values WHERE (namespace, name, key) = (?, '', ?)",
        });
        let done = change.bind(self.namespace).bind(entry).execute(&mut *self.connection).await;
        Ok(done.map_err(failure)?.rows_affected() > 0)
    }

    pub(super) async fn reschedule(&mut self, moves: &[Move]) -> Result<Vec<bool>> {
        let mut made = Vec::new();
        for Move { from, to, .. } in moves {
            let is_made = match from {
                Some(entry) => self.set(entry, false).await?,
                None => true,
            };
            if let (true, Some(entry)) = (is_made, to) {
                self.set(entry, true).await?;
            }
            made.push(is_made);
        }
        Ok(made)
    }
}
