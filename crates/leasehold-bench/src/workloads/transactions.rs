//! A fenced one-row transaction beside a plain one.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{Kind, Target};
use leasehold::Fenced;
use leasehold::adapter::async_trait;
use leasehold_mysql::MySqlStore;
use leasehold_postgres::{PostgresStore, sqlx};

use super::memory_locks;
use super::updates::rates;
use crate::figures::{Goal, Report, ratios};
use crate::load::{Contender, Load};
use crate::{MYSQLS, Options, Result};

const ACCOUNTS: &str = "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint); INSERT INTO accounts VALUES (42, 0)";

struct OneRow<T>(T);

macro_rules! contenders {
    ($sql:literal: $($begins:ty),+) => {$(
        #[async_trait]
        impl Contender for OneRow<$begins> {
            async fn cycle(&self, _: &str, _: Duration) -> Result<Duration> {
                let mut tx = self.0.begin().await?;
                sqlx::query($sql).bind(42).execute(&mut *tx).await?;
                Ok(tx.commit().await.map(|()| Duration::ZERO)?)
            }
        }
    )+};
}
contenders!("UPDATE accounts SET balance = balance + 1 WHERE id = $1": Fenced<PostgresStore>, sqlx::PgPool);
contenders!("UPDATE accounts SET balance = balance + 1 WHERE id = ?": Fenced<MySqlStore>, sqlx::MySqlPool);

/// The plain pools do not test a connection before each use, as the stores' own do not.
pub async fn transactions(options: &Options, report: &mut Report) -> Result<()> {
    if options.wants(Kind::Postgres) {
        on_postgres(options, report).await?;
    }
    for kind in MYSQLS.into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        server.mysql().1.execute(ACCOUNTS).await;
        let pool = sqlx::mysql::MySqlPoolOptions::new().test_before_acquire(false);
        let pool = pool.connect(&server.store_url()).await?;
        let store = MySqlStore::connect(&server.store_url()).await?;
        let account = memory_locks()?.lock("account/42").claim(&store).await?;
        let title = format!("{}, one row", kind.name());
        compare((&title, 0.7), OneRow(account), OneRow(pool), options, report).await?;
    }
    Ok(())
}

async fn on_postgres(options: &Options, report: &mut Report) -> Result<()> {
    let server = Target::durable(Kind::Postgres).await;
    let database = server.database();
    database.execute(ACCOUNTS).await;
    let pool = sqlx::postgres::PgPoolOptions::new().test_before_acquire(false);
    let pool = pool.connect(&database.url()).await?;
    for (title, store) in [
        ("PostgreSQL, one row, store from a URL", PostgresStore::connect(&database.url()).await?),
        ("PostgreSQL, one row, store from a pool", PostgresStore::from_pool(pool.clone())),
    ] {
        let account = memory_locks()?.lock("account/42").claim(&store).await?;
        compare((title, 0.8), OneRow(account), OneRow(pool.clone()), options, report).await?;
    }
    Ok(())
}

async fn compare(
    (title, least): (&str, f64),
    fenced: impl Contender + 'static,
    unfenced: impl Contender + 'static,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let loads = [Load::alone(Arc::new(fenced), ""), Load::alone(Arc::new(unfenced), "")];
    let [fenced, unfenced] = rates(&loads, options.window(), options).await?;
    report.add(title, "fenced transactions/s", fenced.clone(), None);
    report.add(title, "rate / unfenced", ratios(&fenced, &unfenced), Some(Goal::AtLeast(least)));
    Ok(())
}
