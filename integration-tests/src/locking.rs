//! Waiting for a lock, and for what its server shows of it.

use std::time::Duration;

use leasehold::{Acquire, Guard, Locks, Token};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::{SOON, eventually};

/// The name of the lock, in tests that are about one.
pub const NAME: &str = "the-lock";

/// An acquisition that goes on in a task of its own.
pub struct Waiter(JoinHandle<leasehold::Result<Guard>>);

impl Waiter {
    /// Spawns it.
    pub fn start(acquire: Acquire) -> Self {
        Self(tokio::spawn(acquire.into_future()))
    }

    /// Returns once `observer` sees it as the only waiter for `name`.
    pub async fn queue(acquire: Acquire, observer: &Locks, name: &str) -> Self {
        let waiter = Self::start(acquire);
        until_waiters(observer, name, 1).await;
        waiter
    }

    /// Whether it has neither been granted nor failed.
    pub fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    /// Returns once the acquire future has been dropped.
    pub async fn cancel(self) {
        self.0.abort();
        drop(self.0.await);
    }

    /// Its guard, which must come in that time.
    pub async fn granted_within(self, wait: Duration) -> Guard {
        let ended = timeout(wait, self.0).await;
        let ended = ended.unwrap_or_else(|_| panic!("not granted within {wait:?}"));
        ended.expect("the waiter's task ends").expect("the lock is granted")
    }
}

/// The token of the only holder of `name`, as the server has it.
pub async fn holder(observer: &Locks, name: &str) -> Option<Token> {
    let status = observer.status(name).await.expect("read the status")?;
    assert!(status.holders.len() <= 1, "{status:?}");
    status.holders.first()?.token
}

/// Waits until `name` is held and has exactly `count` waiters.
pub async fn until_waiters(observer: &Locks, name: &str, count: usize) {
    eventually(SOON, &format!("{count} wait for {name}"), || async {
        let status = observer.status(name).await.expect("read the status");
        status.is_some_and(|status| status.waiters == count)
    })
    .await;
}

/// Waits until nobody holds `name` or waits for it.
pub async fn until_free(observer: &Locks, name: &str, timeout: Duration) {
    eventually(timeout, &format!("{name} is free"), || async {
        observer.status(name).await.expect("read the status").is_none()
    })
    .await;
}

/// Waits for a renewal that was sent after this call.
pub async fn until_renewed(guard: &Guard) {
    let renewed = Instant::now() + guard.ttl();
    eventually(SOON, "the lease is renewed", || async {
        guard.check().expect("the lock is held");
        Instant::now() + guard.remaining() > renewed
    })
    .await;
}
