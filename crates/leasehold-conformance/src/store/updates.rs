//! What an update asks of a store: a claim that carries a read, and many names' requests at once.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::{join, join_all};
use leasehold::adapter::{View, Write, Written};
use leasehold::{Batch, ErrorKind, Fence, Result, Token, Value};

use super::Setup;
use crate::support::{TIMEOUT, eventually, fails_with};

/// Reads the key itself if the store has left that, and gives the head's version too.
async fn claim_and_get(setup: &Setup, fence: &Fence) -> Result<(u64, Option<Value>)> {
    let claimed = setup.store.claim_and_get(fence, "key", TIMEOUT).await?;
    let value = match claimed.read {
        Some(value) => value,
        None => setup.store.get(View::fenced(fence), "key", TIMEOUT).await?,
    };
    Ok((claimed.head.version, value))
}

pub async fn a_claim_that_reads_is_a_claim_and_a_read(setup: Setup) {
    let first = setup.writer("job", 9);
    assert_eq!(claim_and_get(&setup, &first).await.unwrap().1, None);
    let mut old = setup.attach(&first);
    let large = vec![7; setup.store.limits().value_bytes.min(3 << 19)];
    for (token, bytes) in (10..).step_by(2).zip([Vec::new(), b"\0\xff'".to_vec(), large]) {
        let version = old.put("key", bytes.clone()).await.unwrap();
        let reader = setup.claim(&setup.reader("job", token)).await.unwrap();
        let (next, stored) = (setup.writer("job", token + 1), Some(Value::new(bytes, version)));
        for _copy in 0..2 {
            assert!(claim_and_get(&setup, &next).await.unwrap() == (version.get(), stored.clone()));
        }
        setup.assert_shut_out(old.fence()).await;
        setup.assert_shut_out(reader.fence()).await;
        old = setup.attach(&next);
    }
    for late in [first, setup.writer("job", 15)] {
        let refusal = fails_with(ErrorKind::Fenced, claim_and_get(&setup, &late).await);
        assert_eq!(refusal.token_to_beat().map(Token::get), Some(15));
    }

    setup.prune(&old).await;
    fails_with(ErrorKind::Fenced, claim_and_get(&setup, old.fence()).await);
    assert_eq!(claim_and_get(&setup, &setup.writer("job", 16)).await.unwrap().1, None);
}

pub async fn an_update_of_a_key_that_exists_obeys_the_whole_mark(setup: Setup) {
    let holder = setup.claimed("job", 5).await;
    let (own, head) = (holder.fence(), holder.put("key", "first").await.unwrap().get());
    let batch = Batch::new().put("key", "second");
    let replace = async |fence: &Fence, head| {
        setup.store.write(fence, Write::new(&batch, head, b""), TIMEOUT).await
    };
    let (namespace, name) = (own.namespace().clone(), own.name().clone());
    let earlier = Fence::new(namespace, name, own.mode(), Token::new(4).unwrap(), own.owner());
    for other in [earlier, setup.writer("job", 5)] {
        fails_with(ErrorKind::Fenced, replace(&other, head).await);
        fails_with(ErrorKind::Fenced, claim_and_get(&setup, &other).await);
    }
    assert!(matches!(replace(own, head - 1).await, Ok(Written::Moved(_))));

    let _reader = setup.claim(&setup.reader("job", 7)).await.unwrap();
    fails_with(ErrorKind::Fenced, replace(own, head).await);
    fails_with(ErrorKind::Fenced, claim_and_get(&setup, &setup.writer("job", 7)).await);
    let (_, read) = claim_and_get(&setup, &setup.writer("job", 8)).await.unwrap();
    assert_eq!(read.unwrap().bytes, b"first");
}

pub async fn a_claim_reads_the_last_write_before_it(setup: Setup) {
    for token in (1..20).step_by(2) {
        let (old, written) = (setup.claimed("job", token).await, AtomicU64::new(0));
        let keep_writing = async {
            while let Ok(version) = old.put("key", "old").await {
                written.store(version.get(), Ordering::Relaxed);
            }
        };
        let take_over = async {
            eventually("the holder writes", async || written.load(Ordering::Relaxed) > 0).await;
            claim_and_get(&setup, &setup.writer("job", token + 1)).await.unwrap()
        };
        let ((), (head, read)) = join(keep_writing, take_over).await;
        let last = written.into_inner();
        assert_eq!((head, read.unwrap().version.get()), (last, last));
    }
}

pub async fn requests_at_once_each_get_their_own_answer(setup: Setup) {
    let one_name = async |number: u64| {
        let (lock, own) = (format!("job/{number}"), format!("value {number}"));
        let (old, new) = (setup.writer(&lock, 100 + number), setup.writer(&lock, 200 + number));
        let (head, _) = claim_and_get(&setup, &old).await.unwrap();
        let write = async |batch: Batch| {
            setup.store.write(&old, Write::new(&batch, head, b""), TIMEOUT).await
        };
        let impossible = Batch::new().require("key", Some(leasehold::Version::new(1)));
        assert_eq!(write(impossible).await.unwrap(), Written::Conflict);

        let copies = join_all([(); 3].map(|()| write(Batch::new().put("key", &*own)))).await;
        let applied = copies.iter().filter(|copy| matches!(copy, Ok(Written::Applied(_))));
        assert_eq!(applied.count(), 1, "{copies:?}");
        assert_eq!(setup.attach(&old).get("key").await.unwrap().unwrap(), own.as_bytes());

        let twin = setup.writer(&lock, new.token().get());
        let claims = join_all([&new, &twin].map(|fence| claim_and_get(&setup, fence))).await;
        let read = Vec::from_iter(claims.into_iter().flatten().map(|(_, it)| it.unwrap().bytes));
        assert_eq!(read, [own.as_bytes()]);
        let refusal = fails_with(ErrorKind::Fenced, write(Batch::new().delete("key")).await);
        assert_eq!(refusal.token_to_beat(), Some(new.token()));
        fails_with(ErrorKind::Fenced, setup.attach(&old).get("key").await);
    };
    join_all((0..24).map(one_name)).await;
}

pub async fn a_write_right_behind_a_claim_is_refused_or_read(setup: Setup) {
    let one_name = async |number: u64| {
        let lock = format!("job/{number}");
        let (old, new) = (setup.writer(&lock, 1), setup.writer(&lock, 2));
        let (head, _) = claim_and_get(&setup, &old).await.unwrap();
        let batch = Batch::new().put("key", "late");
        let write = setup.store.write(&old, Write::new(&batch, head, b""), TIMEOUT);
        let (claimed, written) = join(claim_and_get(&setup, &new), write).await;
        assert_eq!(claimed.unwrap().1.is_some(), written.is_ok(), "{written:?}");
    };
    join_all((0..24).map(one_name)).await;
}

pub async fn large_values_are_read_whole_beside_other_names(setup: Setup) {
    let value = |number: u8| vec![number; if number.is_multiple_of(3) { 400 << 10 } else { 1 }];
    let one_name = async |number: u8| {
        let holder = setup.claimed(&format!("job/{number}"), 1).await;
        holder.put("key", value(number)).await.unwrap();
        holder
    };
    let holders = join_all((0..24).map(one_name)).await;
    let read = join_all(holders.iter().map(|holder| holder.get("key"))).await;
    assert!(read.into_iter().map(|read| read.unwrap().unwrap()).eq((0..24).map(value)));

    let successors = Vec::from_iter((0..24).map(|it| setup.writer(&format!("job/{it}"), 2)));
    let read = join_all(successors.iter().map(|fence| claim_and_get(&setup, fence))).await;
    assert!(read.into_iter().map(|read| read.unwrap().1.unwrap().bytes).eq((0..24).map(value)));
}
