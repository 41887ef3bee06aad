//! Reading many keys, lanes and removal, which need no function that 0.1.0's schema lacks.

use integration_tests::{SOON, attached, fails_with, fence, run_on, writer};
use leasehold::adapter::{Head, Lane, Removal, Values, View, Write, Written};
use leasehold::{Batch, ErrorKind, Fenced, Mode, Query, Store};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{bank, store_at};
use super::driver::Sql;
use super::upgrade::released_with_role;

run_on!(
    any_text_is_a_key_among_many,
    a_read_stops_at_enough_bytes,
    a_lane_is_a_head_of_its_own,
    a_name_is_removed_only_as_it_was_seen
    as one_thread: current = on_the_current_schema(), first = on_the_first_schema()
);

async fn on_the_current_schema() -> Fenced<Pg> {
    writer(&store_at(&bank().await), "job", 10).await
}

async fn on_the_first_schema() -> Fenced<Pg> {
    writer(&store_at(&released_with_role().await.1), "job", 10).await
}

async fn read(holder: &Fenced<Pg>, keys: &[&str]) -> Vec<Option<Vec<u8>>> {
    let found = holder.store().get_many(View::fenced(holder.fence()), keys, SOON).await;
    found.unwrap().values.into_iter().map(|value| value.map(|value| value.bytes)).collect()
}

async fn any_text_is_a_key_among_many(holder: Fenced<Pg>) {
    let keys = ["NULL", "a,b", "\"", "\\", "\\\"}", "{}", " ", "');--", "$$", "é"];
    let batch =
        keys.iter().fold(Batch::new(), |batch, key| batch.require(key, None).put(key, *key));
    holder.write(batch).await.unwrap();
    let asked = [&["absent"], &keys[..], &["NULL", "absent"]].concat();
    let expected = asked.iter().map(|key| (*key != "absent").then(|| key.as_bytes().to_vec()));
    assert_eq!(read(&holder, &asked).await, Vec::from_iter(expected));
}

async fn a_read_stops_at_enough_bytes(holder: Fenced<Pg>) {
    let half = vec![7; Values::ENOUGH_BYTES / 2];
    let batch =
        ["a", "b", "c"].iter().fold(Batch::new(), |batch, key| batch.put(key, half.clone()));
    holder.write(batch).await.unwrap();
    let found = read(&holder, &["a", "absent", "b", "c"]).await;
    assert!(found == [Some(half.clone()), None, Some(half)]);
}

async fn a_lane_is_a_head_of_its_own(holder: Fenced<Pg>) {
    let (store, fence) = (holder.store(), holder.fence());
    let write = async |batch: Batch, follows, receipts: &[u8]| {
        let write = Write::new(&batch, follows, receipts);
        store.write_in_lane(fence, Lane::new(3), write, SOON).await.map(Option::unwrap)
    };
    let create = || Batch::new().require("key", None).put("key", "value").index_as("busy");
    holder.put("other", "").await.unwrap();
    let own_head = store.head(fence, SOON).await.unwrap();

    assert_eq!(write(create(), 9, b"").await.unwrap(), Written::Moved(Head::default()));
    let Written::Applied(version) = write(create(), 0, b"one").await.unwrap() else { panic!() };
    let moved = Written::Moved(Head::new(version.get(), b"one".into()));
    assert_eq!(write(create(), 0, b"two").await.unwrap(), moved);
    assert_eq!(
        write(create().index_as("idle"), version.get(), b"").await.unwrap(),
        Written::Conflict
    );
    assert_eq!(holder.get_versioned("key").await.unwrap().unwrap().version, version);
    assert_eq!(store.head(fence, SOON).await.unwrap(), own_head);
    let busy = store.names(fence.namespace(), "busy", &Query::all(), SOON).await.unwrap();
    assert_eq!(busy.items, [fence.name().clone()]);

    let successor = writer(store, "job", 11).await;
    let refusal = write(Batch::new().delete("key"), version.get(), b"").await;
    assert_eq!(fails_with(ErrorKind::Fenced, refusal).token_to_beat(), Some(successor.token()));
    assert!(successor.get("key").await.unwrap().is_some());
    store.prune(successor.fence(), SOON).await.unwrap();
    fails_with(ErrorKind::Fenced, write(create(), 0, b"").await);
}

async fn a_name_is_removed_only_as_it_was_seen(old: Fenced<Pg>) {
    let (store, namespace, name) = (old.store(), old.fence().namespace(), old.fence().name());
    let mark = async || store.mark(namespace, name, SOON).await.unwrap();
    let remove = async |mark, only_if_empty| {
        store.remove(Removal::new(namespace, name, mark, only_if_empty), SOON).await.unwrap()
    };
    let outdated = mark().await.unwrap();
    let holder = writer(store, "job", 20).await;
    holder.put("key", "value").await.unwrap();
    let (current, mut open) = (mark().await.unwrap(), holder.begin().await.unwrap());
    assert!(!remove(outdated, false).await && !remove(current, true).await);
    Pg::run(&mut open, "SELECT").await.unwrap();

    assert!(remove(current, false).await && !remove(current, false).await);
    open.commit().await.unwrap_err();
    assert_eq!(mark().await, None);
    fails_with(ErrorKind::Fenced, attached(store, fence("job", Mode::Writer, 20)).claim().await);
    assert_eq!(writer(store, "job", 21).await.get("key").await.unwrap(), None);
    assert!(remove(mark().await.unwrap(), true).await);
}
