//! Which requests mean the same lock.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use leasehold::ErrorKind::Busy;
use leasehold::{Locks, Query};

use super::{Setup, listed, try_once};
use crate::awkward::awkward_texts;
use crate::support::fails_with;

pub async fn awkward_names_are_independent_locks(setup: Setup) {
    let mut guards = Vec::new();
    // Backwards, so that `a/b` is held when `a/` and `a` are tried.
    for name in awkward_texts().iter().rev() {
        guards.push(setup.hold(name).await);
    }
    let names = guards.iter().map(|guard| guard.name().as_str());
    let waiters = join_all(names.map(|name| setup.enqueue(name, setup.locks.lock(name)))).await;
    // In turn, so that a release which frees another name shows.
    for (guard, waiter) in guards.iter().zip(&waiters) {
        let name = guard.name().as_str();
        assert_eq!(setup.holder(name).await, Some(guard.token()), "{name:?}");
        assert!(waiter.is_waiting(), "{name:?}");
        guard.release().await.unwrap();
    }
    join_all(
        waiters.into_iter().map(async |waiter| waiter.granted().await.release().await.unwrap()),
    )
    .await;
    setup.await_all_free().await;
}

/// Has every client hold the same names at once, and see only those.
async fn assert_independent(clients: impl IntoIterator<Item = Locks>) {
    let names = BTreeSet::from(["job", "lock/job"].map(String::from));
    let mut guards = Vec::new();
    let clients = Vec::from_iter(clients);
    for client in &clients {
        assert_eq!(listed(client, Query::all()).await, BTreeSet::new(), "{client:?}");
        for name in &names {
            guards.push(try_once(client, name).await.unwrap());
            fails_with(Busy, try_once(client, name).await);
        }
    }
    for client in &clients {
        assert_eq!(listed(client, Query::all()).await, names, "{client:?}");
    }
    for guard in guards {
        guard.release().await.unwrap();
    }
}

pub async fn namespaces_are_independent(setup: Setup) {
    let base = setup.locks.namespace();
    let endings = ["", "x", "X", "/lock", "%2Flock", "*", "{a}", "{}", "'é"];
    let client = |ending| setup.builder().namespace(format!("{base}{ending}")).build().unwrap();
    assert_independent(endings.map(client)).await;
}

pub async fn a_lock_prefix_chooses_the_locks(setup: Setup) {
    let base = setup.locks.namespace();
    let client = |prefix: String| setup.builder().lock_prefix(prefix).build().unwrap();
    let endings = ["-a:", "-b/", "-*:", "-{tag}:"];
    let prefixed = endings.map(|ending| client(format!("{base}{ending}")));
    assert_independent(prefixed.into_iter().chain([setup.locks.clone()])).await;

    let _guard = setup.hold("job").await;
    fails_with(Busy, try_once(&client(format!("{base}/lock/")), "job").await);

    let name = format!("{base}-job");
    let unprefixed = try_once(&client(String::new()), &name).await.unwrap();
    fails_with(Busy, try_once(&client(String::new()), &name).await);
    unprefixed.release().await.unwrap();
}
