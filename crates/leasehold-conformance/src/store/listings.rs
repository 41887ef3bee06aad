//! Keys, the index of states, and marks, in pages.

use std::time::{Duration, SystemTime};

use leasehold::{Batch, ErrorKind, Query};

use super::Setup;
use crate::awkward::{AWKWARD_PREFIXES, awkward_texts, starting_with};
use crate::support::{all_pages, fails_with, set_of};

pub async fn keys_are_paged_in_byte_order_under_any_prefix(setup: Setup) {
    let (handle, keys) = (setup.claimed("job", 1).await, awkward_texts());
    for key in &keys {
        handle.put(key, key.as_str()).await.unwrap();
    }
    setup.claimed("job2", 1).await.put("a neighbour's", "").await.unwrap();
    for key in &keys {
        assert_eq!(handle.get(key).await.unwrap().unwrap(), key.as_bytes());
    }

    for (prefix, size) in AWKWARD_PREFIXES.into_iter().flat_map(|it| [(it, 1), (it, 7)]) {
        let fetch = async |query: &Query| {
            let page = handle.keys(query).await?;
            assert!(page.items.len() <= size, "{page:?}");
            Ok(page)
        };
        let found = all_pages(Query::prefix(prefix).size(size), fetch).await;
        assert_eq!(found, Vec::from_iter(starting_with(prefix, &keys)), "under {prefix:?}");
    }
    let past_the_prefix = handle.keys(&Query::prefix("a").after("z")).await.unwrap();
    assert_eq!(past_the_prefix.items, [""; 0]);
    assert_eq!(setup.keys("job").await, Vec::from_iter(starting_with("", &keys)));
}

pub async fn the_index_follows_applied_batches(setup: Setup) {
    let assert_filed_under = async |expected: &str| {
        for state in ["running", "done"] {
            let names = if state == expected { set_of(["job"]) } else { set_of([]) };
            assert_eq!(setup.indexed(state, Query::all()).await, names, "in {state:?}");
        }
    };
    let handle = setup.claimed("job", 1).await;
    assert_filed_under("neither").await;
    for _ in 0..2 {
        handle.write(Batch::new().index_as("running")).await.unwrap();
    }
    handle.put("key", "no change of state").await.unwrap();
    assert_filed_under("running").await;

    let finish = Batch::new().index_as("done");
    fails_with(ErrorKind::Conflict, handle.write(finish.clone().require("key", None)).await);
    let successor = setup.claimed("job", 2).await;
    fails_with(ErrorKind::Fenced, handle.write(finish.clone()).await);
    assert_filed_under("running").await;

    successor.write(finish).await.unwrap();
    assert_filed_under("done").await;
}

pub async fn the_index_pages_by_state_and_prefix(setup: Setup) {
    let names = awkward_texts();
    let file = async |setup: &Setup, name: &str, state: &str| {
        setup.claimed(name, 1).await.write(Batch::new().index_as(state)).await.unwrap();
    };
    for name in &names {
        file(&setup, name, "open").await;
    }
    for state in ["open/a", "open:a", "opened", "Open", "op*"] {
        file(&setup, &format!("also {state}"), state).await;
    }
    file(&setup.neighbour("x"), "a neighbour's", "open").await;

    assert_eq!(setup.indexed("open", Query::all().size(7)).await, starting_with("", &names));
    assert_eq!(setup.indexed("op*", Query::all()).await, set_of(["also op*"]));
    for prefix in AWKWARD_PREFIXES {
        let found = setup.indexed("open", Query::prefix(prefix)).await;
        assert_eq!(found, starting_with(prefix, &names), "under {prefix:?}");
    }
}

pub async fn marks_are_listed_with_the_time_of_their_claim(setup: Setup) {
    const CLOCK_SKEW: Duration = Duration::from_secs(60);
    let (names, started) = (awkward_texts(), SystemTime::now());
    setup.claim(&setup.reader(&names[0], 1)).await.unwrap().check().await.unwrap();
    for name in &names[1..] {
        setup.claimed(name, 1).await.check().await.unwrap();
    }
    setup.neighbour("x").claimed("a neighbour's", 1).await.check().await.unwrap();

    assert_eq!(setup.marked(Query::all().size(7)).await, starting_with("", &names));
    for prefix in AWKWARD_PREFIXES {
        let found = setup.marked(Query::prefix(prefix)).await;
        assert_eq!(found, starting_with(prefix, &names), "under {prefix:?}");
    }
    let plausible = started - CLOCK_SKEW..SystemTime::now() + CLOCK_SKEW;
    for mark in setup.marks(Query::all()).await {
        assert!(plausible.contains(&mark.claimed_at), "{mark:?}");
    }

    let claimed_at = async || setup.marks(Query::prefix("鍵")).await[0].claimed_at;
    let first = claimed_at().await;
    // Long enough for a clock in milliseconds to move.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let _successor = setup.claimed("鍵", 2).await;
    assert!(claimed_at().await > first);
}
