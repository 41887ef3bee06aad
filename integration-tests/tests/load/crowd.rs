//! Where a crowd of callers runs, and how it is set off.

use std::fmt::Debug;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Kind, Target};

pub const LOOPBACK: Duration = Duration::ZERO;
pub const NEARBY: Duration = Duration::from_millis(20);
/// The longest round trip for which the promise is made.
pub const FAR: Duration = Duration::from_millis(80);

/// A new namespace as seen directly, and from `round_trip` away. PostgreSQL has its leases in Redis.
pub async fn near_and_far(kind: Kind, round_trip: Duration) -> (Target, Target) {
    let mut near = Target::shared(kind).await;
    if kind == Kind::Postgres {
        near = near.with_backend(Kind::Redis).await;
    }
    let far = near.at_distance(round_trip).await;
    (near, far)
}

/// Runs all `calls` at once, each in a task of its own. None may fail.
pub async fn all_succeed<T, F>(calls: impl IntoIterator<Item = F>) -> Vec<T>
where
    T: Debug + Send + 'static,
    F: Future<Output = leasehold::Result<T>> + Send + 'static,
{
    let ended = join_all(calls.into_iter().map(tokio::spawn)).await;
    let results = Vec::from_iter(ended.into_iter().map(Result::unwrap));
    let errors = Vec::from_iter(results.iter().filter_map(|result| result.as_ref().err()));
    if let Some(first) = errors.first() {
        panic!("{} of {} callers failed, the first with {first:?}", errors.len(), results.len());
    }
    results.into_iter().flatten().collect()
}
