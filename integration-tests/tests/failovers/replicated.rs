//! A store's server with the one replica that its writes wait for.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use integration_tests::{LONG_TTL, Postgres, PostgresPair, Proxy, RedisPair, SOON, eventually};
use leasehold::{Locks, MemoryBackend, Store, Tasks};

/// Spent in full by each request that is to fail.
pub const BRIEFLY: Duration = Duration::from_secs(1);

pub type AnyStore = Arc<dyn Store>;

pub enum Replicated {
    Redis(Box<RedisPair>),
    Postgres(Box<PostgresPair>),
}

impl Replicated {
    pub async fn redis() -> Self {
        Self::Redis(RedisPair::start().await.into())
    }

    pub async fn postgres() -> Self {
        Self::Postgres(PostgresPair::start().await.into())
    }

    /// The primary's.
    pub fn url(&self) -> String {
        match self {
            Self::Redis(pair) => pair.url(),
            Self::Postgres(pair) => pair.primary().database().url(),
        }
    }

    pub fn store(&self) -> AnyStore {
        leasehold_connect::store(&self.url()).unwrap()
    }

    pub fn link(&self) -> &Proxy {
        match self {
            Self::Redis(pair) => &pair.link,
            Self::Postgres(pair) => pair.link(),
        }
    }

    /// Runs `work` while the primary shows writes that the replica lacks, as Redis always does.
    pub async fn showing_unconfirmed<T>(&self, work: impl Future<Output = T>) -> T {
        match self {
            Self::Redis(_) => work.await,
            Self::Postgres(pair) => pair.primary().cancelling_waits(work).await,
        }
    }

    /// Gives the store that has taken over.
    pub async fn fail_over(&self) -> AnyStore {
        match self {
            Self::Redis(pair) => leasehold_connect::store(&pair.promote().await).unwrap(),
            Self::Postgres(pair) => {
                pair.fail_over().await;
                self.store()
            }
        }
    }
}

/// From now on, commits wait for a standby that never comes.
pub async fn await_absent_standby(postgres: &Postgres) {
    let superuser = postgres.database().as_superuser();
    superuser.execute("ALTER SYSTEM SET synchronous_standby_names = spare").await;
    superuser.execute("SELECT pg_reload_conf()").await;
    // Commits wait only once the checkpointer has read the setting, which it does before its next job.
    let is_set = "SELECT length(current_setting('synchronous_standby_names'))::bigint";
    eventually(SOON, "the server has the setting", async || superuser.number(is_set).await > 0)
        .await;
    superuser.execute("CHECKPOINT").await;
}

/// Runs `work` until `condition` holds. If it ends earlier, it must have failed.
pub fn unfinished_until<T>(
    what: &str,
    work: impl Future<Output = leasehold::Result<T>>,
    condition: impl AsyncFn() -> bool,
) -> impl Future<Output = ()> + Unpin {
    // Boxed, or a few of these would overflow the stack of an unoptimised build.
    let work = Box::pin(work);
    let work = async move {
        assert!(work.await.is_err(), "{what} was reported as done");
        pending().await
    };
    Box::pin(async move {
        tokio::select! {
            () = work => {}
            () = eventually(SOON, what, || condition()) => {}
        }
    })
}

pub fn locks(backend: &MemoryBackend, timeout: Duration) -> Locks {
    Locks::builder(backend.clone()).ttl(LONG_TTL).timeout(timeout).build().unwrap()
}

pub fn tasks<S: Store + Clone>(backend: &MemoryBackend, store: &S, timeout: Duration) -> Tasks<S> {
    Tasks::new(locks(backend, timeout), store.clone())
}
