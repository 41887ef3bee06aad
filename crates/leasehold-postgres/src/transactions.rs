//! The application's own transactions, fenced.

use std::time::Duration;

use leasehold::adapter::{SqlStore, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Mode, Result};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Postgres};
use tokio::time::timeout;

use crate::PostgresStore;
use crate::errors::classify;
use crate::literal::{self, signed};

fn enter(fence: &Fence) -> String {
    format!("CALL leasehold.enter_parsed({})", literal::parsed_fence(fence))
}

#[async_trait]
impl SqlStore for PostgresStore {
    type Transaction = sqlx::Transaction<'static, Postgres>;
    type Connection = PgConnection;

    async fn begin(&self, fence: &Fence, limit: Duration) -> Result<Self::Transaction> {
        self.0.ensure_schema(limit).await?;
        let begin = if fence.mode() == Mode::Writer { "BEGIN" } else { "BEGIN READ ONLY" };
        // One message, so that the fence costs no round trip.
        let begun = timeout(
            limit,
            self.pool().begin_with(AssertSqlSafe(format!("{begin}; {}", enter(fence)))),
        )
        .await;
        begun.map_err(|_| self.0.no_connection())?.map_err(|error| classify(error, Some(fence)))
    }

    async fn enter(
        &self,
        connection: &mut PgConnection,
        fence: &Fence,
        limit: Duration,
    ) -> Result<()> {
        if !connection.is_in_transaction() {
            return Err(Error::invalid(
                "a fence protects nothing in autocommit: begin a transaction first",
            ));
        }
        self.0.ensure_schema(limit).await?;
        let entered = sqlx::raw_sql(AssertSqlSafe(enter(fence))).execute(connection).await;
        entered.map(drop).map_err(|error| classify(error, Some(fence)))
    }

    async fn commit_with(
        &self,
        mut transaction: Self::Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()> {
        let (required_keys, required_versions): (Vec<&str>, Vec<Option<i64>>) = batch
            .conditions()
            .map(|(key, version)| (key, version.map(|version| signed(version.get()))))
            .unzip();
        let (changed_keys, new_values): (Vec<&str>, Vec<Option<&[u8]>>) = batch.changes().unzip();
        let apply =
            sqlx::query_scalar("SELECT leasehold.apply(leasehold.parse($1), $2, $3, $4, $5)")
                .persistent(false);
        let apply = apply
            .bind(fence.to_string())
            .bind(required_keys)
            .bind(required_versions)
            .bind(changed_keys)
            .bind(new_values);
        let version: Option<i64> = apply
            .fetch_one(&mut *transaction)
            .await
            .map_err(|error| classify(error, None).without_doubt())?;
        if version.is_none() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "a key does not have the required version",
            ));
        }
        transaction.commit().await.map_err(|error| classify(error, None))
    }
}
