//! Values, versions, batches and their limits.

use futures_util::future::join_all;
use leasehold::ErrorKind::{Conflict, Invalid};
use leasehold::adapter::View;
use leasehold::{Batch, Value};

use super::Setup;
use crate::support::{TIMEOUT, fails_with, name};

pub async fn values_come_back_exactly(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    assert_eq!(handle.get("key").await.unwrap(), None);
    let every_byte = Vec::from_iter(0..=u8::MAX);
    for bytes in [&every_byte[..], b"", b"\0", b"007", b"1e3", b"\xff\xfe\r\n", b"12:34 '\"]]"] {
        let version = handle.put("key", bytes).await.unwrap();
        let expected = Some(Value::new(bytes.to_vec(), version));
        assert_eq!(handle.get_versioned("key").await.unwrap(), expected);
        assert_eq!(setup.unfenced("job").get_versioned("key").await.unwrap(), expected);
    }

    handle.delete("key").await.unwrap();
    handle.delete("never there").await.unwrap();
    assert_eq!(handle.get("key").await.unwrap(), None);
    assert_eq!(setup.keys("job").await, [""; 0]);
    assert_eq!(setup.text("never claimed", "key").await, None);
}

pub async fn versions_rise_across_deletes_and_holders(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    let first = handle.put("key", "same").await.unwrap();
    let second = handle.put("key", "same").await.unwrap();
    handle.delete("key").await.unwrap();
    let third = handle.put("key", "same").await.unwrap();
    handle.put("other", "unrelated").await.unwrap();

    let successor = setup.claimed("job", 2).await;
    fails_with(Conflict, successor.write(Batch::new().require("key", Some(first))).await);
    let conditional = Batch::new().require("key", Some(third)).put("key", "same");
    let fourth = successor.write(conditional).await.unwrap();
    assert!(first < second && second < third && third < fourth);
}

pub async fn a_batch_applies_whole_or_not_at_all(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    let stale = handle.put("a", "stale").await.unwrap();
    let current = handle.write(Batch::new().put("a", "old").put("b", "")).await.unwrap();
    let change = Batch::new().put("a", "new").delete("b").put("c", "new");
    let change = change.require("a", Some(current)).require("c", None);

    for (key, wrong) in [("a", Some(stale)), ("a", None), ("b", None), ("absent", Some(current))] {
        fails_with(Conflict, handle.write(change.clone().require(key, wrong)).await);
        assert_eq!(setup.keys("job").await, ["a", "b"]);
        assert_eq!(setup.text("job", "a").await.unwrap(), "old");
    }

    let version = handle.write(change).await.unwrap();
    assert_eq!(setup.keys("job").await, ["a", "c"]);
    for key in ["a", "c"] {
        let value = handle.get_versioned(key).await.unwrap();
        assert_eq!(value, Some(Value::new(b"new".to_vec(), version)));
    }
}

pub async fn a_value_may_reach_the_size_limit(setup: Setup) {
    let (handle, most) = (setup.claimed("job", 1).await, setup.store.limits().value_bytes);
    let mut largest = b"0123456\xff\0".repeat(most / 9 + 1);
    largest.truncate(most);
    handle.put("key", largest.clone()).await.unwrap();

    let too_large = Batch::new().put("key", vec![0; most]).put("other", "x");
    let error = fails_with(Invalid, handle.write(too_large).await);
    assert!(error.to_string().contains(&most.to_string()), "{error}");
    // Not assert_eq, which would print both.
    assert!(handle.get("key").await.unwrap() == Some(largest));
    assert_eq!(setup.keys("job").await, ["key"]);
    setup.prune(&handle).await;
}

pub async fn a_batch_may_reach_the_operation_limit(setup: Setup) {
    let limits = setup.store.limits();
    // The longest name and keys too, since a server's own limits count them.
    let lock = "n".repeat(1024);
    let handle = setup.claimed(&lock, 1).await;
    let keys = Vec::from_iter((0..limits.operations).map(|number| format!("{number:01024}")));
    let value = vec![7; limits.value_bytes.min(1 << 20) / limits.operations];

    let puts = keys.iter().fold(Batch::new(), |batch, key| batch.put(key, value.clone()));
    let error = fails_with(Invalid, handle.write(puts.clone().require("one more", None)).await);
    assert!(error.to_string().contains(&limits.operations.to_string()), "{error}");
    assert_eq!(setup.keys(&lock).await.len(), 0);

    let version = handle.write(puts.index_as("full")).await.unwrap();
    assert!(setup.keys(&lock).await == keys);
    let conditions = keys.iter().fold(Batch::new(), |batch, key| batch.require(key, Some(version)));
    handle.write(conditions).await.unwrap();
    handle.write(keys.iter().fold(Batch::new(), |batch, key| batch.delete(key))).await.unwrap();
    assert_eq!(setup.keys(&lock).await.len(), 0);
}

pub async fn several_keys_are_read_in_order_with_the_head(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    let first = handle.put("a", "1").await.unwrap();
    let last = handle.put("empty", "").await.unwrap();
    let keys = ["empty", "absent", "a", "a"];
    let stored = |bytes: &[u8], version| Some(Value::new(bytes.to_vec(), version));
    let expected = [stored(b"", last), None, stored(b"1", first), stored(b"1", first)];

    let found = setup.store.get_many(View::fenced(handle.fence()), &keys, TIMEOUT).await.unwrap();
    assert!(!found.values.is_empty() && expected.starts_with(&found.values), "{found:?}");
    assert!(found.head.is_none_or(|head| head == last.get()), "{found:?}");
    let unused = name("unused");
    let found = setup.store.get_many(View::unfenced(&setup.namespace, &unused), &["a"], TIMEOUT);
    assert_eq!(found.await.unwrap().values, [None]);
}

pub async fn concurrent_callers_of_a_handle_each_get_their_own_answer(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    // Together more than one commit or one reply takes, in number and in bytes.
    let value = |number: usize| vec![number as u8; if number < 12 { 600_000 } else { 9 }];
    let create = async |number: usize| {
        let key = (number % 1100).to_string();
        handle.write(Batch::new().require(&key, None).put(&key, value(number))).await
    };
    let mut created = join_all((0..1110).map(create)).await;
    for repeated in created.split_off(1100) {
        fails_with(Conflict, repeated);
    }

    let read = async |number: usize| handle.get_versioned(&number.to_string()).await.unwrap();
    let found = join_all((0..1100).map(read)).await;
    for (number, (found, version)) in found.into_iter().zip(created).enumerate() {
        assert!(found == Some(Value::new(value(number), version.unwrap())), "key {number}");
    }
}
