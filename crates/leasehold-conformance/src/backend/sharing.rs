//! What partitions and own threads ask of a backend. Its defaults pass.

use futures_util::StreamExt;
use leasehold::{ErrorKind, Holder, Locks};

use super::{DEAD_TTL, Setup, try_once};
use crate::support::{TIMEOUT, eventually, fails_with, name, soon};

pub async fn a_watch_tells_of_a_change_and_holders_tell_of_an_expiry(setup: Setup) {
    let (Setup { backend, keyspace, .. }, job) = (&setup, &name("job"));
    let holders = async || backend.holders(keyspace, job, TIMEOUT).await.unwrap();
    let mut changes = backend.watch(keyspace, job, TIMEOUT).await.unwrap();
    let dead = setup.ticket("job", DEAD_TTL);
    let (token, _) = dead.hold().await;
    backend.announce(keyspace, job, TIMEOUT).await.unwrap();
    if let Some(changes) = &mut changes {
        soon("the change is told", changes.next()).await.unwrap();
    }

    let [Holder { token: found, label, remaining, .. }] = &holders().await[..] else { panic!() };
    assert_eq!((*found, label.as_deref()), (Some(token), Some("test")));
    match (remaining, &mut changes) {
        (None, Some(changes)) => {
            while !holders().await.is_empty() {
                soon("the expiry is told", changes.next()).await.unwrap();
            }
        }
        _ => eventually("it expires", async || holders().await.is_empty()).await,
    }
}

pub async fn a_separate_backend_has_the_same_locks(setup: Setup) {
    let _held = setup.hold("job").await;
    let separate = match setup.backend.separate() {
        Ok(separate) => separate.unwrap_or(setup.backend.clone()),
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Invalid),
    };
    let locks = Locks::builder(separate).namespace(setup.keyspace.namespace().as_str());
    fails_with(ErrorKind::Busy, try_once(&locks.timeout(TIMEOUT).build().unwrap(), "job").await);
}
