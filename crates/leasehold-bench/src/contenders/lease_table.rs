//! The lease that teams keep in PostgreSQL themselves: an upsert and a delete. It has no token and no queue.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use leasehold::Owner;
use leasehold::adapter::async_trait;
use leasehold_postgres::sqlx::{self, Connection, PgConnection};
use tokio::sync::Semaphore;

use super::POLL;
use crate::Result;
use crate::load::{Contender, hold};

const TABLE: &str = "SELECT pg_advisory_xact_lock(1); \
    CREATE TABLE IF NOT EXISTS leases (name text PRIMARY KEY, owner text NOT NULL, expires_at timestamptz NOT NULL)";
const ACQUIRE: &str = "INSERT INTO leases VALUES ($1, $2, now() + interval '10 s') ON CONFLICT (name) \
    DO UPDATE SET owner = excluded.owner, expires_at = excluded.expires_at WHERE leases.expires_at < now()";
const RELEASE: &str = "DELETE FROM leases WHERE name = $1 AND owner = $2";

/// Without sqlx's pool, which would ping each connection that comes back.
pub struct LeaseTable {
    idle: Mutex<Vec<PgConnection>>,
    turns: Semaphore,
}

impl LeaseTable {
    pub async fn new(url: &str, connections: usize) -> Result<Self> {
        let mut idle = try_join_all((0..connections).map(|_| PgConnection::connect(url))).await?;
        sqlx::raw_sql(TABLE).execute(&mut idle[0]).await?;
        Ok(Self { idle: Mutex::new(idle), turns: Semaphore::new(connections) })
    }

    async fn changes_a_row(&self, sql: &'static str, name: &str, owner: &str) -> Result<bool> {
        let _turn = self.turns.acquire().await?;
        let mut connection =
            self.idle.lock().ok().and_then(|mut idle| idle.pop()).ok_or("no connection")?;
        let done = sqlx::query(sql).bind(name).bind(owner).execute(&mut connection).await?;
        self.idle.lock().map_err(|_| "a task has panicked")?.push(connection);
        Ok(done.rows_affected() > 0)
    }
}

#[async_trait]
impl Contender for LeaseTable {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (asked, owner) = (Instant::now(), Owner::random().to_string());
        while !self.changes_a_row(ACQUIRE, name, &owner).await? {
            tokio::time::sleep(POLL).await;
        }
        let wait = asked.elapsed();
        hold(held_for).await?;
        self.changes_a_row(RELEASE, name, &owner).await?;
        Ok(wait)
    }
}
