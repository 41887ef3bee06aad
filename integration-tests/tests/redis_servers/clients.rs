//! Clients of a URL, and what they are told.

use std::process::Output;
use std::time::Duration;

use integration_tests::{LONG_TTL, NAME, SOON, fails_with, leasehold_command, unique};
use leasehold::{ErrorKind, Locks, Result};
use leasehold_redis::{RedisBackend, RedisStore};

/// Spent in full by each request that is to fail as `Unavailable`.
pub const BRIEF: Duration = Duration::from_secs(2);

pub fn locks(url: &str) -> Locks {
    locks_within(url, SOON)
}

pub fn locks_within(url: &str, timeout: Duration) -> Locks {
    Locks::builder(RedisBackend::new(url).unwrap()).ttl(LONG_TTL).timeout(timeout).build().unwrap()
}

pub fn store(url: &str) -> RedisStore {
    RedisStore::new(url).unwrap()
}

/// One fenced write, with `url` as the backend and the store.
pub async fn works(url: &str) {
    let claimed = locks(url).lock(unique("name")).claim(&store(url)).await;
    let data = claimed.unwrap_or_else(|error| panic!("{url}: {error}"));
    data.put("key", "value").await.unwrap();
    data.release().await.unwrap();
}

#[track_caller]
pub fn says<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let message = fails_with(kind, result).to_string();
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}

/// Tries to run `true` under a lock at `url`.
pub async fn run_at(url: &str) -> Output {
    let mut run = leasehold_command();
    run.args(["--backend", url, "--timeout", "25s", "run", NAME, "--", "true"]);
    run.output().await.unwrap()
}
