//! Waiting for a connection of the application's pool, without charging that to the caller's timeout.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use leasehold::adapter::wait_in_line;
use leasehold::{Error, Result};
use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::{Mutex, MutexGuard, Semaphore};
use tokio::time::{self, Instant, sleep};

use crate::connector::Connector;

/// After a refusal, the open connections must do for this long.
const REFUSAL_PAUSE: Duration = Duration::from_secs(2);
/// The pool does not announce that a connection has come back.
const IDLE_POLL: Duration = Duration::from_millis(2);
/// Fails on a standby.
const TEST: &str = "BEGIN READ WRITE; ROLLBACK";

/// Those who wait for the pool. They wait while it lends connections, and while all are lent and the
/// server answers, but for no longer than the pool's `acquire_timeout` without one being lent.
pub(crate) struct Line {
    connector: Arc<Connector>,
    /// One for each connection. The others wait here, where no timeout costs them their place.
    front: Semaphore,
    lent: AtomicU64,
    /// The value of `lent` at which someone has given up on the pool.
    stuck_at: AtomicU64,
    /// How many probes the server has answered.
    answers: AtomicU64,
    probed_at: Mutex<Option<Instant>>,
    /// When the server last took a connection that was opened only to see whether it would.
    welcomed_at: Mutex<Option<Instant>>,
    /// When and why it last refused one.
    refusal: parking_lot::Mutex<Option<(Instant, Error)>>,
    /// Orders those who wait for an open connection meanwhile.
    sharing: Mutex<()>,
    is_doubted: AtomicBool,
}

impl Line {
    pub(crate) fn new(connector: Arc<Connector>, connections: u16) -> Self {
        Self {
            connector,
            front: Semaphore::new(connections.into()),
            lent: AtomicU64::new(0),
            stuck_at: AtomicU64::new(u64::MAX),
            answers: AtomicU64::new(0),
            probed_at: Mutex::new(None),
            welcomed_at: Mutex::new(None),
            refusal: parking_lot::Mutex::new(None),
            sharing: Mutex::new(()),
            is_doubted: AtomicBool::new(false),
        }
    }

    /// Has the idle connections tested before the next is lent.
    pub(crate) fn doubt(&self) {
        self.is_doubted.store(true, Relaxed);
    }

    /// `probe` tells whether the server answers on another connection, within the time given.
    pub(crate) async fn wait<F: Future<Output = bool>>(
        &self,
        timeout: Duration,
        probe: impl Fn(Duration) -> F,
    ) -> Result<PoolConnection<Postgres>> {
        let pool = self.connector.pool();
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
            let cannot_grow = is_used_up(pool) || self.refusal_within(REFUSAL_PAUSE * 2).is_some();
            server_answers && cannot_grow && self.stuck_at.load(Relaxed) != lent
        };
        let connection = tokio::select! {
            biased;
            connection = wait_in_line(self.acquire(pool, timeout), timeout, is_moving) => connection,
            () = self.keep_probing(timeout, probe) => None,
        };
        let connection = connection.ok_or_else(|| {
            self.doubt();
            let used_up = || self.connector.unavailable("it is down, or the pool is used up");
            self.refusal_within(REFUSAL_PAUSE * 2).unwrap_or_else(used_up)
        })??;
        // Only now, so that a caller's own slow connection does not count as the line moving.
        self.lent.fetch_add(1, Relaxed);
        Ok(connection)
    }

    async fn acquire(&self, pool: &PgPool, timeout: Duration) -> Result<PoolConnection<Postgres>> {
        let _place = self.front.acquire().await;
        loop {
            if self.is_doubted.swap(false, Relaxed) {
                test_idle(pool, timeout / 2);
            }
            let _turn_to_share = self.wait_while_refused(pool).await?;
            let has_idle = pool.num_idle() > 0;
            let refusal = tokio::select! {
                biased;
                acquired = pool.acquire() => match acquired {
                    Ok(connection) => return Ok(connection),
                    // The caller decides when to give up.
                    Err(sqlx::Error::PoolTimedOut) => {
                        tokio::task::yield_now().await;
                        continue;
                    }
                    Err(error) => self.connector.refused(error),
                },
                // The pool's test of an idle connection has no limit.
                () = sleep(timeout), if has_idle => {
                    self.doubt();
                    continue;
                }
                refusal = Box::pin(self.until_refused(pool, timeout)) => refusal,
            };
            if !refusal.is_transient() || pool.is_closed() {
                return Err(refusal);
            }
            *self.refusal.lock() = Some((Instant::now(), refusal));
        }
    }

    /// The pool would go on asking the server, and not look at the connections that come back.
    async fn wait_while_refused(&self, pool: &PgPool) -> Result<Option<MutexGuard<'_, ()>>> {
        if self.refusal_within(REFUSAL_PAUSE).is_none() {
            return Ok(None);
        }
        let turn = self.sharing.lock().await;
        while let Some(refusal) = self.refusal_within(REFUSAL_PAUSE) {
            if pool.num_idle() > 0 {
                return Ok(Some(turn));
            }
            if pool.size() == 0 {
                // With none to share, the next attempt asks the server again.
                *self.refusal.lock() = None;
                return Err(refusal);
            }
            sleep(IDLE_POLL).await;
        }
        Ok(None)
    }

    /// Finds out whether the pool is slow because the server refuses it. All who wait share that.
    async fn until_refused(&self, pool: &PgPool, timeout: Duration) -> Error {
        let began = Instant::now();
        loop {
            sleep(timeout / 4).await;
            let mut welcomed_at = self.welcomed_at.lock().await;
            if let Some(refusal) = self.refusal_within(began.elapsed()) {
                return refusal;
            }
            if welcomed_at.is_none_or(|at| at.elapsed() >= timeout) {
                let options = pool.connect_options();
                match time::timeout(timeout, self.connector.refusal(&options)).await {
                    Ok(Some(refusal)) => return refusal,
                    _ => *welcomed_at = Some(Instant::now()),
                }
            }
        }
    }

    fn refusal_within(&self, span: Duration) -> Option<Error> {
        let refusal = self.refusal.lock();
        refusal.as_ref().filter(|(at, _)| at.elapsed() < span).map(|(_, error)| error.clone())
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

/// Tests all at once, in the background, and closes those that are silent or lead to a standby.
fn test_idle(pool: &PgPool, timeout: Duration) {
    let idle: Vec<_> = std::iter::from_fn(|| pool.try_acquire()).collect();
    for mut connection in idle {
        tokio::spawn(async move {
            let test = sqlx::raw_sql(TEST).execute(&mut *connection);
            if !matches!(time::timeout(timeout, test).await, Ok(Ok(_))) {
                drop(connection.detach());
            }
        });
    }
}

fn has_risen(counter: &AtomicU64, seen: &mut u64) -> bool {
    let now = counter.load(Relaxed);
    std::mem::replace(seen, now) != now
}

fn is_used_up(pool: &PgPool) -> bool {
    pool.num_idle() == 0 && pool.size() >= pool.options().get_max_connections()
}
