//! What the stories share: where they run, and the steps that recur.

mod harness;
mod shell;
mod site;

use std::time::Duration;

use integration_tests::{Proxy, eventually};
use leasehold::{Acquire, Guard, Locks, Token};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::harness::{run, run_on};
pub(crate) use self::shell::{Shell, leasehold, run_with_backend};
pub(crate) use self::site::{Kind, Site};

/// The lock that a story is about.
pub const NAME: &str = "the-lock";
/// For leases that have to run out or be renewed.
pub const TTL: Duration = Duration::from_secs(3);
/// Neither expiry nor the first renewal comes within [`SOON`], so neither can hide a failure.
pub const LONG_TTL: Duration = Duration::from_secs(90);
/// How long anything may take for which no bound is promised.
pub const SOON: Duration = Duration::from_secs(25);
/// Added to promised bounds: etcd deletes up to half a second late, and the machine may be busy.
pub const SLACK: Duration = Duration::from_secs(2);

/// Keeps the stories that use a whole core from starving the others' renewals together.
pub async fn one_heavy_story_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::const_new(());
    TURN.lock().await
}

/// An acquisition that goes on in a task of its own.
pub struct Waiter(JoinHandle<leasehold::Result<Guard>>);

impl Waiter {
    pub fn start(acquire: Acquire) -> Self {
        Self(tokio::spawn(acquire.into_future()))
    }

    pub fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    /// Returns once the acquire future has been dropped.
    pub async fn cancel(self) {
        self.0.abort();
        drop(self.0.await);
    }

    pub async fn granted_within(self, limit: Duration) -> Guard {
        let ended = timeout(limit, self.0).await;
        ended.unwrap_or_else(|_| panic!("not granted within {limit:?}")).unwrap().unwrap()
    }
}

/// The token of [`NAME`]'s only holder, as the server has it.
pub async fn holder(observer: &Locks) -> Option<Token> {
    let status = observer.status(NAME).await.unwrap()?;
    assert!(status.holders.len() <= 1, "{status:?}");
    status.holders.first()?.token
}

pub async fn until_waiters(observer: &Locks, count: usize) {
    eventually(SOON, &format!("{count} wait for the lock"), || async {
        observer.status(NAME).await.unwrap().is_some_and(|status| status.waiters == count)
    })
    .await;
}

pub async fn until_free(observer: &Locks, limit: Duration) {
    eventually(limit, "the lock is free", || async {
        observer.status(NAME).await.unwrap().is_none()
    })
    .await;
}

/// Waits for a renewal that was sent after this call.
pub async fn until_renewed(guard: &Guard) {
    let deadline = || Instant::now() + guard.remaining();
    let renewed = Instant::now() + guard.ttl();
    eventually(SOON, "the lease is renewed", || async {
        guard.check().unwrap();
        deadline() > renewed
    })
    .await;
}

/// Only renewals can carry a hold this far.
pub async fn assert_outlives_its_ttl(guard: &Guard) {
    guard.run(sleep(guard.ttl() + Duration::from_millis(600))).await.unwrap();
}

/// Lets the held requests reach the server, and waits until it has answered them.
pub async fn deliver_late(proxy: &Proxy) {
    let mut late = proxy.connections();
    late.retain(|connection| connection.held_requests() > 0);
    assert!(!late.is_empty(), "no request was held");
    let replies = || late.iter().map(|connection| connection.reply_bytes()).sum::<usize>();
    let before = replies();
    proxy.deliver_held().await;
    // The proxy does not parse replies, so silence is the only sign that the last one has come.
    eventually(SOON, "the server has answered the late requests", || async {
        let so_far = replies();
        sleep(Duration::from_millis(300)).await;
        so_far > before && replies() == so_far
    })
    .await;
}
