//! Many callers on one handle, and many handles at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use leasehold::{Batch, ErrorKind, Fenced, Query, Result};
use tokio::sync::Notify;

use crate::site::{
    AnyStore, FAR, Kind, NEARBY, Site, all_succeed, on_every_store, scaled, take_the_processor,
};

const NAME: &str = "crowded";

async fn hold(site: &Site) -> Fenced<AnyStore> {
    site.locks().lock(NAME).claim(&site.store()).await.unwrap()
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

on_every_store!(every_kind_of_call_on_one_handle);
async fn every_kind_of_call_on_one_handle(kind: Kind) {
    let (site, callers) = (Site::new(kind, NEARBY).await, scaled(200));
    let data = hold(&site).await;
    all_succeed((0..callers).map(|number| create_read_and_replace(data.clone(), number))).await;
    data.release().await.unwrap();

    let observer = site.observer();
    for number in 0..callers {
        assert_eq!(observer.text(NAME, &format!("key/{number}/")).await, Some(number.to_string()));
    }
    let scratch = observer.data(NAME).keys(&Query::prefix("scratch/")).await.unwrap();
    assert_eq!(scratch.items, [""; 0]);
}

// These writes cannot share a commit, so the last waits in line for longer than its timeout.
on_every_store!(a_long_line_for_one_key);
async fn a_long_line_for_one_key(kind: Kind) {
    let (site, callers) = (Site::new(kind, FAR).await, scaled(75));
    let data = hold(&site).await;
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
    assert_eq!(site.observer().text(NAME, "key").await, Some(last.to_string()));
}

on_every_store!(one_of_many_creates_a_key);
async fn one_of_many_creates_a_key(kind: Kind) {
    let site = Site::new(kind, NEARBY).await;
    let data = hold(&site).await;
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

    let stored = site.observer().text(NAME, "key").await.expect("the key is there");
    assert_eq!(Vec::from_iter(creators.into_iter().flatten()), [stored]);
}

on_every_store!(a_distant_handle_is_not_starved_by_a_busy_one);
async fn a_distant_handle_is_not_starved_by_a_busy_one(kind: Kind) {
    let (site, writes) = (Site::new(kind, NEARBY).await, scaled(30));
    let _turn = take_the_processor().await;
    let far = hold(&site).await;
    let near = Fenced::attach(site.direct_store(), far.fence().clone());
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

    let observer = site.observer();
    assert_eq!(observer.text(NAME, "near").await, Some(near_writes.to_string()));
    assert_eq!(observer.text(NAME, "far").await, Some(writes.to_string()));
}

// There are more of them than a head keeps receipts for.
on_every_store!(many_attached_handles);
async fn many_attached_handles(kind: Kind) {
    const WRITES: usize = 3;
    let (site, handles) = (Site::new(kind, NEARBY).await, scaled(100));
    let holder = hold(&site).await;
    all_succeed((0..handles).map(|number| {
        let data = Fenced::attach(Arc::clone(holder.store()), holder.fence().clone());
        async move { count_up(&data, &number.to_string(), |count| count < WRITES).await }
    }))
    .await;
    holder.release().await.unwrap();

    let observer = site.observer();
    for number in 0..handles {
        assert_eq!(observer.text(NAME, &number.to_string()).await, Some(WRITES.to_string()));
    }
}

on_every_store!(many_locks_share_a_client);
async fn many_locks_share_a_client(kind: Kind) {
    const WRITES: usize = 2;
    let (site, names) = (Site::new(kind, FAR).await, scaled(200));
    let (locks, store) = (site.locks(), site.store());
    all_succeed((0..names).map(|number| {
        let (locks, store) = (locks.clone(), store.clone());
        async move {
            let data = locks.lock(number.to_string()).claim(&store).await?;
            count_up(&data, "count", |count| count < WRITES).await?;
            data.release().await
        }
    }))
    .await;

    let observer = site.observer();
    for number in 0..names {
        assert_eq!(observer.text(&number.to_string(), "count").await, Some(WRITES.to_string()));
    }
}

on_every_store!(many_large_values_at_once);
async fn many_large_values_at_once(kind: Kind) {
    const VALUES: u8 = 4;
    const BYTES: usize = 256 << 10;
    let (site, names) = (Site::new(kind, NEARBY).await, scaled(25));
    let _turn = take_the_processor().await;
    let (locks, store) = (site.locks(), site.store());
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

    let observer = site.observer();
    for number in 0..names {
        let keys = observer.data(&number.to_string()).keys(&Query::all()).await.unwrap();
        assert_eq!(keys.items.len(), usize::from(VALUES));
    }
}
