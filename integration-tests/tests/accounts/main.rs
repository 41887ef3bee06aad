//! TLS, and accounts that have exactly the permissions in `docs/security.md`.

mod etcd_accounts;
mod etcd_site;
mod manual;
mod redis_accounts;
mod redis_denials;
mod redis_site;
mod tls;
mod tour;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use leasehold::{ErrorKind, Locks, Result, Store};

const PATIENCE: Duration = Duration::from_secs(30);
/// Longer than any test, so that no renewal or expiry happens.
const LONG_TTL: Duration = Duration::from_secs(600);

fn locks(url: &str) -> Locks {
    let backend = leasehold_connect::backend(url).unwrap();
    Locks::builder(backend).namespace("shop").ttl(LONG_TTL).timeout(PATIENCE).build().unwrap()
}

fn store(url: &str) -> Arc<dyn Store> {
    leasehold_connect::store(url).unwrap()
}

#[track_caller]
fn assert_denied<T: Debug>(outcome: Result<T>, fix: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    assert!(error.to_string().contains(fix), "{error}");
    assert!(!format!("{error} {error:?}").contains("PASSWORD"), "{error:?}");
}
