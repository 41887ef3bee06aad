//! Waiting for a connection of the application's pool, without charging that to the caller's timeout.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use leasehold::adapter::wait_in_line;
use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep};

/// Those who wait for the pool. They wait while it lends connections, and while all are lent and the
/// server answers, but for no longer than the pool's `acquire_timeout` without one being lent.
pub(crate) struct Line {
    /// One for each connection. The others wait here, where no timeout costs them their place.
    front: Semaphore,
    lent: AtomicU64,
    /// The value of `lent` at which someone has given up on the pool.
    stuck_at: AtomicU64,
    /// How many probes the server has answered.
    answers: AtomicU64,
    probed_at: Mutex<Option<Instant>>,
}

impl Line {
    pub(crate) fn new(connections: u32) -> Self {
        Self {
            front: Semaphore::new(u16::try_from(connections).unwrap_or(u16::MAX).into()),
            lent: AtomicU64::new(0),
            stuck_at: AtomicU64::new(u64::MAX),
            answers: AtomicU64::new(0),
            probed_at: Mutex::new(None),
        }
    }

    /// `probe` tells whether the server answers on another connection, within the time given.
    pub(crate) async fn wait<F: Future<Output = bool>>(
        &self,
        pool: &PgPool,
        timeout: Duration,
        probe: impl Fn(Duration) -> F,
    ) -> Option<sqlx::Result<PoolConnection<Postgres>>> {
        let (mut lent, mut answers) = (self.lent.load(Relaxed), self.answers.load(Relaxed));
        let mut moved_at = Instant::now();
        let is_moving = || {
            let server_answers = has_risen(&self.answers, &mut answers);
            if has_risen(&self.lent, &mut lent) {
                moved_at = Instant::now();
                return true;
            }
            if moved_at.elapsed() >= pool.options().get_acquire_timeout() {
                self.stuck_at.store(lent, Relaxed);
            }
            server_answers && is_used_up(pool) && self.stuck_at.load(Relaxed) != lent
        };
        let connection = tokio::select! {
            biased;
            connection = wait_in_line(self.acquire(pool), timeout, is_moving) => connection?,
            () = self.keep_probing(timeout, probe) => return None,
        };
        // Only now, so that a caller's own slow connection does not count as the line moving.
        self.lent.fetch_add(connection.is_ok().into(), Relaxed);
        Some(connection)
    }

    async fn acquire(&self, pool: &PgPool) -> sqlx::Result<PoolConnection<Postgres>> {
        let _place = self.front.acquire().await;
        loop {
            match pool.acquire().await {
                // The caller decides when to give up.
                Err(sqlx::Error::PoolTimedOut) => tokio::task::yield_now().await,
                acquired => return acquired,
            }
        }
    }

    /// Gets an answer from a healthy server within every `timeout`. All who wait share the probes.
    async fn keep_probing<F: Future<Output = bool>>(
        &self,
        timeout: Duration,
        probe: impl Fn(Duration) -> F,
    ) {
        let pause = timeout / 4;
        loop {
            sleep(pause).await;
            let Ok(mut probed_at) = self.probed_at.try_lock() else { continue };
            if probed_at.is_none_or(|at| at.elapsed() >= pause) {
                self.answers.fetch_add(probe(timeout).await.into(), Relaxed);
                *probed_at = Some(Instant::now());
            }
        }
    }
}

fn has_risen(counter: &AtomicU64, seen: &mut u64) -> bool {
    let now = counter.load(Relaxed);
    std::mem::replace(seen, now) != now
}

fn is_used_up(pool: &PgPool) -> bool {
    pool.num_idle() == 0 && pool.size() >= pool.options().get_max_connections()
}
