//! Exports and imports, which a store may leave out, and what else an operator asks of it.

use std::time::{Duration, SystemTime};

use leasehold::adapter::Usage;
use leasehold::{ErrorKind, Query, Transfer};

use super::Setup;
use crate::support::{TIMEOUT, fails_with, name};

pub async fn values_marks_and_floors_are_exported_and_imported(setup: Setup) {
    let (kept, pruned) = (setup.claimed("kept", 7).await, setup.claimed("pruned", 50).await);
    let (bytes, mut versions) = (Vec::from_iter(0..=255), [0; 2]);
    for _ in 0..20 {
        versions[0] = kept.put("key", &bytes[..]).await.unwrap().get();
        versions[1] = pruned.put("key", "").await.unwrap().get();
    }
    setup.prune(&pruned).await;
    let (target, mut file) = (setup.neighbour("-copy"), Vec::new());
    let [from, to] =
        [&setup, &target].map(|it| Transfer::new(it.store.clone(), it.namespace.clone()));
    match from.export(&mut file).await {
        Err(error) if error.kind() == ErrorKind::Invalid => return,
        exported => assert_eq!(exported.unwrap().names, 1),
    }
    assert_eq!(to.import(&file[..]).await.unwrap().restored, 1);
    assert_eq!(to.import(&file[..]).await.unwrap().unchanged, 1);

    let value = target.unfenced("kept").get_versioned("key").await.unwrap().unwrap();
    assert!(value.bytes == bytes && value.version.get() > versions[0]);
    target.assert_claim_refused(&target.writer("kept", 7), 7).await;
    fails_with(ErrorKind::Fenced, target.claim(&target.writer("pruned", 50)).await);
    let again = target.claimed("pruned", 51).await.put("key", "").await.unwrap();
    assert!(again.get() > versions[1]);
    assert!(target.claimed("kept", 8).await.put("key", "").await.unwrap() > value.version);
}

pub async fn the_clock_and_the_use_of_a_namespace_are_told(setup: Setup) {
    let (store, namespace) = (&setup.store, &setup.namespace);
    let _job = setup.claimed("job", 1).await;
    assert_eq!(store.usage(namespace, TIMEOUT).await.unwrap(), Usage::Used);

    let claimed_at = setup.marks(Query::all()).await[0].claimed_at;
    let now = store.time(namespace, &name("job"), TIMEOUT).await.unwrap();
    let apart = |a: SystemTime, b| a.duration_since(b).unwrap_or_else(|it| it.duration());
    assert!(apart(now, claimed_at) < Duration::from_secs(3600));
}
