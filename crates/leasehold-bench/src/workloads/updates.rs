//! What users pay in full.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{Kind, Target, unique};
use leasehold::adapter::async_trait;
use leasehold::{Fenced, Locks};
use leasehold_postgres::{PostgresStore, sqlx};

use super::memory_locks;
use crate::contenders::Update;
use crate::figures::{Goal, Report, ratios};
use crate::load::{Contender, Load};
use crate::{Options, Result, STORES};

/// Acquire, claim, read, write and release, on every backend with every store.
pub async fn updates(options: &Options, report: &mut Report) -> Result<()> {
    for backend in
        [Kind::Redis, Kind::Etcd, Kind::Sqlite].into_iter().filter(|kind| options.wants(*kind))
    {
        for store in STORES {
            let servers = (Target::durable(backend).await, Target::durable(store).await);
            let locks = Locks::builder(servers.0.backend()).namespace(unique("bench")).build()?;
            let load = Load::alone(Arc::new(Update(locks, servers.1.store())), "account");
            let mut times = Vec::new();
            for _ in 0..options.rounds {
                times.push(1000.0 / load.run(options.window() / 4).await?.per_second);
            }
            report.add(
                &format!("{} backend, {} store", backend.name(), store.name()),
                "ms per update",
                times,
                None,
            );
        }
    }
    Ok(())
}

enum OneRow {
    Fenced(Fenced<PostgresStore>),
    Plain(sqlx::PgPool),
}

#[async_trait]
impl Contender for OneRow {
    async fn cycle(&self, _: &str, _: Duration) -> Result<Duration> {
        let mut tx = match self {
            Self::Fenced(account) => account.begin().await?,
            Self::Plain(pool) => pool.begin().await?,
        };
        sqlx::query("UPDATE accounts SET balance = balance + 1 WHERE id = $1")
            .bind(42)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await.map(|()| Duration::ZERO)?)
    }
}

pub async fn transactions(options: &Options, report: &mut Report) -> Result<()> {
    if !options.wants(Kind::Postgres) {
        return Ok(());
    }
    let server = Target::durable(Kind::Postgres).await;
    let database = server.database();
    database.execute("CREATE TABLE accounts (id int PRIMARY KEY, balance bigint); INSERT INTO accounts VALUES (42, 0)").await;
    // The store's own pool does not test a connection before each use either.
    let pool = sqlx::postgres::PgPoolOptions::new().test_before_acquire(false);
    let pool = pool.connect(&database.url()).await?;
    let stores = [
        ("PostgreSQL, one row, store from a URL", PostgresStore::connect(&database.url()).await?),
        ("PostgreSQL, one row, store from a pool", PostgresStore::from_pool(pool.clone())),
    ];
    for (title, store) in stores {
        let account = memory_locks()?.lock("account/42").claim(&store).await?;
        let loads = [OneRow::Fenced(account), OneRow::Plain(pool.clone())];
        let loads = loads.map(|contender| Load::alone(Arc::new(contender), ""));
        let mut rates = [Vec::new(), Vec::new()];
        for round in 0..options.rounds {
            for side in [round % 2, 1 - round % 2] {
                rates[side].push(loads[side].run(options.window()).await?.per_second);
            }
        }
        let [fenced, unfenced] = rates;
        report.add(title, "fenced transactions/s", fenced.clone(), None);
        report.add(title, "rate / unfenced", ratios(&fenced, &unfenced), Some(Goal::AtLeast(0.8)));
    }
    Ok(())
}
