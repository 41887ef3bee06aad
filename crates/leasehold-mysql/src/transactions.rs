//! Fencing the application's own transactions.

use std::time::Duration;

use leasehold::adapter::{SqlStore, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Mode, Result, Store};
use sqlx::{AssertSqlSafe, MySqlConnection};

use crate::encoding::{self, hex, id};
use crate::errors::{self, classify};
use crate::store::MySqlStore;
use crate::transaction::Transaction;

impl MySqlStore {
    /// A refusal in a transaction names no token to beat, and may come of an old snapshot.
    async fn explain(&self, error: Error, fence: &Fence, timeout: Duration) -> Error {
        if error.kind() != ErrorKind::Fenced {
            return error;
        }
        match self.head(fence, timeout).await {
            Ok(_) => {
                let message =
                    "the transaction's snapshot is older than the claim: begin it afterwards";
                Error::new(ErrorKind::Unavailable, message)
            }
            Err(refusal) => refusal.without_doubt(),
        }
    }
}

#[async_trait]
impl SqlStore for MySqlStore {
    type Transaction = Transaction;
    type Connection = MySqlConnection;

    async fn begin(&self, fence: &Fence, timeout: Duration) -> Result<Transaction> {
        self.0.ensure_schema(timeout).await?;
        let (id, token) = (hex(&id(fence.namespace(), fence.name())), fence.token());
        // A reader locks nothing, so all its reads must be of the snapshot whose mark has passed it.
        let (before, owner, may_write) = match fence.mode() {
            Mode::Writer => ("", format!("'{}'", fence.owner()), true),
            _ => (
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; ",
                "NULL".to_owned(),
                false,
            ),
        };
        let enter = format!("CALL leasehold_enter_parsed({id}, {token}, {owner}, {may_write})");
        match self.1.begin((before, &enter), timeout).await {
            Err(error) => Err(self.explain(error.without_doubt(), fence, timeout).await),
            begun => begun,
        }
    }

    async fn enter(
        &self,
        connection: &mut MySqlConnection,
        fence: &Fence,
        timeout: Duration,
    ) -> Result<()> {
        self.0.ensure_schema(timeout).await?;
        // A fence's text is percent-encoded, and so holds no quote or backslash.
        let enter = sqlx::raw_sql(AssertSqlSafe(format!("CALL leasehold_enter('{fence}')")));
        match enter.execute(connection).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.explain(classify(error), fence, timeout).await),
        }
    }

    async fn commit_with(
        &self,
        mut transaction: Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()> {
        let (batch, session) = (encoding::batch(batch), transaction.session());
        session.check_size(batch.len())?;
        // Other steps change the name's row all the time, and the batch has conditions of its own.
        let setting = match session.has_snapshot_isolation {
            true => "SET STATEMENT innodb_snapshot_isolation = OFF FOR ",
            false => "",
        };
        // As a literal, its values would reach the application's log of statements.
        let stage = sqlx::query("SET @leasehold_batch = ?").bind(batch);
        stage.execute(&mut *transaction).await.map_err(|error| classify(error).without_doubt())?;
        let record = format!(
            "{setting}CALL leasehold_record({}, {}, @leasehold_batch); SET @leasehold_batch = NULL; ",
            hex(&id(fence.namespace(), fence.name())),
            hex(fence.namespace().as_str().as_bytes())
        );
        transaction.commit_after(&record).await
    }

    fn kind_of(&self, cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
        errors::kind_of(cause)
    }
}
