//! Looking at locks from outside.

use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{Mode, Query};

use super::{Setup, listed};
use crate::awkward::{AWKWARD_PREFIXES, awkward_texts, starting_with};
use crate::support::all_pages;

pub async fn status_shows_the_holder_and_counts_the_waiters(setup: Setup) {
    const LABEL: &str = "nightly: \"report\" | 100% {é}, 1 2";
    assert_eq!(setup.locks.status("job").await.unwrap(), None);
    let guard = setup.locks.lock("job").label(LABEL).await.unwrap();
    let next = setup.enqueue("job", setup.locks.lock("job")).await;
    let _last = setup.enqueue("job", setup.locks.lock("job")).await;

    let mut statuses = all_pages(Query::all(), async |query| setup.locks.list(query).await).await;
    assert!(!statuses.is_empty());
    statuses.push(setup.locks.status("job").await.unwrap().unwrap());
    for status in statuses {
        assert_eq!((status.name.as_str(), status.waiters), ("job", 2));
        let [holder] = &status.holders[..] else { panic!("not one holder: {status:?}") };
        assert_eq!((holder.mode, holder.token), (Mode::Writer, Some(guard.token())));
        assert_eq!(holder.label.as_deref(), Some(LABEL));
        let remaining = holder.remaining.unwrap();
        assert!(remaining > Duration::ZERO && remaining <= guard.ttl(), "{remaining:?}");
    }

    guard.release().await.unwrap();
    let next = next.granted().await;
    let holder = setup.locks.status("job").await.unwrap().unwrap().holders.remove(0);
    assert_eq!(holder.token, Some(next.token()));
    assert!(holder.label.unwrap().ends_with(&format!(":{}", std::process::id())));
}

pub async fn the_list_pages_through_the_locks_that_are_held(setup: Setup) {
    let names = awkward_texts();
    let _guards = join_all(names.iter().map(|name| setup.hold(name))).await;
    setup.hold("a released one").await.release().await.unwrap();
    // More entries than a page holds, so that a page may end inside this queue.
    for _ in 0..8 {
        setup.ticket("a/", super::LONG_TTL).queue().await;
    }

    assert_eq!(listed(&setup.locks, Query::all().size(7)).await, starting_with("", &names));
    for prefix in AWKWARD_PREFIXES {
        let found = listed(&setup.locks, Query::prefix(prefix)).await;
        assert_eq!(found, starting_with(prefix, &names), "under {prefix:?}");
    }
}
