//! Many callers on one handle, and many handles at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use integration_tests::{Kind, NAME, Target, run_on, scaled};
use leasehold::{Batch, ErrorKind, Fenced, Query, Result};
use tokio::sync::Notify;

use super::crowd::{FAR, NEARBY, all_succeed, near_and_far};
use super::observer::{AnyStore, Observer};

async fn hold(target: &Target) -> Fenced<AnyStore> {
    target.default_client().lock(NAME).claim(&target.store()).await.unwrap()
}

/// Counts up in `key`. Each write requires the one before, so none can be lost or repeated unseen.
async fn count_up(
    data: &Fenced<AnyStore>,
    key: &str,
    mut goes_on: impl FnMut(usize) -> bool,
) -> Result<usize> {
    let (mut count, mut version) = (0, None);
    while goes_on(count) {
        count += 1;
        let batch = Batch::new().require(key, version).put(key, count.to_string());
        version = Some(data.write(batch).await?);
    }
    Ok(count)
}

async fn create_read_and_replace(data: Fenced<AnyStore>, number: usize) -> Result<()> {
    let (key, scratch) = (format!("key/{number}/"), format!("scratch/{number}"));
    let version = data.write(Batch::new().require(&key, None).put(&key, "new")).await?;
    let value = data.get_versioned(&key).await?.expect("the key is there");
    assert_eq!((value.bytes, value.version), (b"new".into(), version));
    data.put(&scratch, "").await?;
    if number.is_multiple_of(5) {
        assert_eq!(data.keys(&Query::prefix(&key)).await?.items, [key.as_str()]);
    }
    // A write that is refused must not take those beside it along.
    let refused = data.write(Batch::new().require(&scratch, None).put(&scratch, "twice")).await;
    assert_eq!(refused.map_err(|error| error.kind()), Err(ErrorKind::Conflict));
    let replace = Batch::new().require(&key, Some(version)).put(&key, number.to_string());
    data.write(replace.delete(&scratch)).await.map(drop)
}

run_on!(every_kind_of_call_on_one_handle: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn every_kind_of_call_on_one_handle(kind: Kind) {
    let ((direct, distant), callers) = (near_and_far(kind, NEARBY).await, scaled(200));
    let data = hold(&distant).await;
    all_succeed((0..callers).map(|number| create_read_and_replace(data.clone(), number))).await;
    data.release().await.unwrap();

    let observer = Observer::of(&direct);
    for number in 0..callers {
        assert_eq!(observer.text(NAME, &format!("key/{number}/")).await, Some(number.to_string()));
    }
    let scratch = observer.data(NAME).keys(&Query::prefix("scratch/")).await.unwrap();
    assert_eq!(scratch.items, [""; 0]);
}

// These writes cannot share a commit, so the last waits in line for longer than its timeout.
run_on!(a_long_line_for_one_key: redis, etcd, postgres, sqlite);
async fn a_long_line_for_one_key(kind: Kind) {
    let ((direct, distant), callers) = (near_and_far(kind, FAR).await, scaled(75));
    let data = hold(&distant).await;
    let versions = all_succeed((0..callers).map(|number| {
        let data = data.clone();
        async move {
            let version = data.put("key", number.to_string()).await?;
            let seen = data.get_versioned("key").await?.expect("the key is there");
            assert!(seen.version >= version, "read {seen:?} after writing version {version}");
            Ok((version, number))
        }
    }))
    .await;
    data.release().await.unwrap();

    assert_eq!(BTreeSet::from_iter(versions.iter().map(|(version, _)| version)).len(), callers);
    let (_, last) = versions.into_iter().max().unwrap();
    assert_eq!(Observer::of(&direct).text(NAME, "key").await, Some(last.to_string()));
}

run_on!(one_of_many_creates_a_key: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn one_of_many_creates_a_key(kind: Kind) {
    let (direct, distant) = near_and_far(kind, NEARBY).await;
    let data = hold(&distant).await;
    let creators = all_succeed((0..scaled(100)).map(|number| {
        let data = data.clone();
        async move {
            match data.write(Batch::new().require("key", None).put("key", number.to_string())).await
            {
                Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
                written => written.map(|_| Some(number.to_string())),
            }
        }
    }))
    .await;
    data.release().await.unwrap();

    let stored = Observer::of(&direct).text(NAME, "key").await.expect("the key is there");
    assert_eq!(Vec::from_iter(creators.into_iter().flatten()), [stored]);
}

run_on!(a_distant_handle_is_not_starved_by_a_busy_one as heavy: redis, etcd, postgres, sqlite);
async fn a_distant_handle_is_not_starved_by_a_busy_one(kind: Kind) {
    let ((direct, distant), writes) = (near_and_far(kind, NEARBY).await, scaled(30));
    let far = hold(&distant).await;
    let near = Fenced::attach(direct.store(), far.fence().clone());
    let (near_is_busy, far_is_done) = (Notify::new(), AtomicBool::new(false));
    let near_writes = count_up(&near, "near", |count| {
        if count == 1 {
            near_is_busy.notify_one();
        }
        count < writes || !far_is_done.load(Ordering::Relaxed)
    });
    let far_writes = near_is_busy
        .notified()
        .then(|()| count_up(&far, "far", |count| count < writes))
        .inspect(|_| far_is_done.store(true, Ordering::Relaxed));
    let (near_writes, _) = tokio::try_join!(near_writes, far_writes).unwrap();
    far.release().await.unwrap();

    let observer = Observer::of(&direct);
    assert_eq!(observer.text(NAME, "near").await, Some(near_writes.to_string()));
    assert_eq!(observer.text(NAME, "far").await, Some(writes.to_string()));
}

// There are more of them than a head keeps receipts for.
run_on!(many_attached_handles: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn many_attached_handles(kind: Kind) {
    const WRITES: usize = 3;
    let ((direct, distant), handles) = (near_and_far(kind, NEARBY).await, scaled(100));
    let holder = hold(&distant).await;
    all_succeed((0..handles).map(|number| {
        let data = Fenced::attach(Arc::clone(holder.store()), holder.fence().clone());
        async move { count_up(&data, &number.to_string(), |count| count < WRITES).await }
    }))
    .await;
    holder.release().await.unwrap();

    let observer = Observer::of(&direct);
    for number in 0..handles {
        assert_eq!(observer.text(NAME, &number.to_string()).await, Some(WRITES.to_string()));
    }
}

run_on!(many_locks_share_a_client: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn many_locks_share_a_client(kind: Kind) {
    const WRITES: usize = 2;
    let ((direct, distant), names) = (near_and_far(kind, FAR).await, scaled(200));
    let (locks, store) = (distant.default_client(), distant.store());
    all_succeed((0..names).map(|number| {
        let (locks, store) = (locks.clone(), store.clone());
        async move {
            let data = locks.lock(number.to_string()).claim(&store).await?;
            count_up(&data, "count", |count| count < WRITES).await?;
            data.release().await
        }
    }))
    .await;

    let observer = Observer::of(&direct);
    for number in 0..names {
        assert_eq!(observer.text(&number.to_string(), "count").await, Some(WRITES.to_string()));
    }
}

run_on!(many_large_values_at_once as heavy: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn many_large_values_at_once(kind: Kind) {
    const VALUES: u8 = 4;
    const BYTES: usize = 256 << 10;
    let ((direct, distant), names) = (near_and_far(kind, NEARBY).await, scaled(25));
    let (locks, store) = (distant.default_client(), distant.store());
    all_succeed((0..names).map(|number| {
        let (locks, store) = (locks.clone(), store.clone());
        async move {
            let data = locks.lock(number.to_string()).claim(&store).await?;
            let round_trips = (0..VALUES).map(async |byte| {
                let (key, value) = (byte.to_string(), vec![byte; BYTES]);
                data.put(&key, value.clone()).await?;
                assert!(data.get(&key).await? == Some(value), "{key} of {number} has changed");
                Result::Ok(())
            });
            try_join_all(round_trips).await?;
            data.release().await
        }
    }))
    .await;

    let observer = Observer::of(&direct);
    for number in 0..names {
        let keys = observer.data(&number.to_string()).keys(&Query::all()).await.unwrap();
        assert_eq!(keys.items.len(), usize::from(VALUES));
    }
}
