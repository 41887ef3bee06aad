//! Values, versions, batches and their limits.

use leasehold::ErrorKind::{Conflict, Invalid};
use leasehold::{Batch, Value};

use super::Setup;
use crate::support::fails_with;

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
