//! Clients in the manual's namespace, and what they are told when they are denied.

use std::sync::Arc;

use integration_tests::{LONG_TTL, SOON, fails_with};
use leasehold::{ErrorKind, Locks, Result, Store};

pub fn locks(url: &str) -> Locks {
    let backend = leasehold_connect::backend(url).unwrap();
    Locks::builder(backend).namespace("shop").ttl(LONG_TTL).timeout(SOON).build().unwrap()
}

pub fn store(url: &str) -> Arc<dyn Store> {
    leasehold_connect::store(url).unwrap()
}

#[track_caller]
pub fn assert_denied<T>(outcome: Result<T>, fix: &str) {
    let error = fails_with(ErrorKind::Denied, outcome);
    assert!(error.to_string().contains(fix), "{error}");
    assert!(!format!("{error} {error:?}").contains("PASSWORD"), "{error:?}");
}
