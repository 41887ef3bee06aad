//! Fencing the application's own transactions.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{SqlStore, async_trait, time_left};
use leasehold::{Batch, Error, ErrorKind, Fence, Mode, Result, Store};
use sqlx::{AssertSqlSafe, MySqlConnection};

use crate::encoding::{self, hex, id};
use crate::errors::{self, classify};
use crate::request::Request;
use crate::store::MySqlStore;
use crate::transaction::Transaction;

const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(5);

impl MySqlStore {
    /// Now and then it tidies up, outside the transaction, which would keep those rows locked.
    async fn prepare(&self, fence: &Fence, timeout: Duration) -> Result<()> {
        self.0.ensure_schema(timeout).await?;
        if self.1.is_time_to_tidy() {
            let forget = Request::new("CALL leasehold_forget_connections(?)");
            let forget = forget.bytes(id(fence.namespace(), fence.name()));
            let database = Arc::clone(&self.0);
            tokio::spawn(async move { database.send(forget, timeout).await.map(drop) });
        }
        Ok(())
    }

    /// A refusal in a transaction names no token to beat, and may come of an old snapshot.
    async fn explain(&self, error: Error, fence: &Fence, timeout: Duration) -> Error {
        if error.kind() != ErrorKind::Fenced {
            return error;
        }
        match self.head(fence, timeout).await {
            Ok(_) => {
                let message = "the transaction is older than the claim: begin it afterwards";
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
        self.prepare(fence, timeout).await?;
        let (id, token) = (hex(&id(fence.namespace(), fence.name())), fence.token());
        let (before, enter) = match fence.mode() {
            // It has no snapshot yet, which could be too old.
            Mode::Writer => (
                "",
                format!("CALL leasehold_pass_gate({id}, {token} * 2, '{}', TRUE)", fence.owner()),
            ),
            // It locks nothing, so all its reads must be of the snapshot whose mark has passed it.
            _ => (
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; ",
                format!("CALL leasehold_enter_parsed({id}, {token}, NULL, FALSE)"),
            ),
        };
        let error = match self.1.begin((before, &enter), timeout).await {
            Ok(transaction) => return Ok(transaction),
            Err(error) => error,
        };
        // A successor may have ended the connection, as the procedure does for a name without a mark.
        if error.kind() == ErrorKind::Indeterminate && error.source().is_some() {
            self.head(fence, timeout).await.map_err(Error::without_doubt)?;
        }
        Err(self.explain(error.without_doubt(), fence, timeout).await)
    }

    async fn enter(
        &self,
        connection: &mut MySqlConnection,
        fence: &Fence,
        timeout: Duration,
    ) -> Result<()> {
        self.prepare(fence, timeout).await?;
        // A fence's text is percent-encoded, and so holds no quote or backslash.
        let enter = sqlx::raw_sql(AssertSqlSafe(format!("CALL leasehold_enter('{fence}')")));
        let Err(error) = enter.execute(connection).await.map_err(classify) else { return Ok(()) };
        // In an XA transaction the procedure cannot look beyond the snapshot, and blames that.
        if errors::number(&error) == Some(errors::DEADLOCK) {
            self.head(fence, timeout).await.map_err(Error::without_doubt)?;
        }
        Err(self.explain(error, fence, timeout).await)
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
            "{setting}CALL leasehold_record({}, {}, {}, @leasehold_batch); SET @leasehold_batch = NULL; ",
            hex(&id(fence.namespace(), fence.name())),
            hex(fence.namespace().as_str().as_bytes()),
            fence.token()
        );
        match transaction.commit_after(&record).await {
            Err(error) => Err(self.explain(error, fence, time_left(EXPLAIN_TIMEOUT)).await),
            committed => committed,
        }
    }

    fn kind_of(&self, cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
        errors::kind_of(cause)
    }
}
