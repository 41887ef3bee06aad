//! Many callers on one handle, and many handles under one fence.

use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use leasehold::ErrorKind::{Conflict, Invalid, Unavailable};
use leasehold::{Batch, Fenced};
use leasehold_conformance::fault::{Fault, Faulty, Op, Plan};
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{LATENCY, Rig, create, fails_with, ms};
use crate::runtimes::runtime;

#[tokio::test(start_paused = true)]
async fn a_lone_caller_waits_for_nothing() {
    let handle = Rig::new().claim().await;
    handle.put("key", "value").now_or_never().unwrap().unwrap();
    assert_eq!(handle.get("key").now_or_never().unwrap().unwrap().unwrap(), b"value");
}

#[tokio::test(start_paused = true)]
async fn concurrent_writes_share_a_commit_and_concurrent_reads_a_request() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.always(Op::Write, LATENCY);
    rig.faults.always(Op::Read, LATENCY);
    let keys = Vec::from_iter((0..100).map(|number| number.to_string()));

    try_join_all(keys.iter().map(|key| handle.put(key, key.clone()))).await.unwrap();
    assert_eq!(Vec::from_iter(rig.writes().commits().iter().map(Vec::len)), [1, 99]);

    let values = try_join_all(keys.iter().map(|key| handle.get(key))).await.unwrap();
    assert!(values.into_iter().eq(keys.into_iter().map(|key| Some(key.into_bytes()))));
    assert_eq!(rig.faults.sent(Op::Read).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn writes_with_a_key_in_common_keep_their_order_and_others_overtake_them() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.always(Op::Write, LATENCY);
    let batches = [
        create("first"),
        Batch::new().require("a", None).put("b", "a is absent"),
        Batch::new().require("a", None).put("c", "a is absent"),
        create("a"),
        // It could share the second commit, but must not overtake the write before it.
        Batch::new().require("a", None).put("d", "a is absent"),
        Batch::new().put("b", "last"),
        create("e"),
    ];
    let written = join_all(batches.map(|batch| handle.write(batch))).await;

    let refusals = Vec::from_iter(written.iter().map(|it| it.as_ref().err().map(|it| it.kind())));
    assert_eq!(refusals, [None, None, None, None, Some(Conflict), None, None]);
    // The empty write stops duplicates of the refused one.
    assert_eq!(
        rig.writes().commits(),
        [&["first"][..], &["b", "c", "e"], &["a", "b"], &["d"], &[]]
    );
    assert_eq!(rig.stored("b").await.unwrap(), "last");
}

#[tokio::test(start_paused = true)]
async fn refused_writes_fail_alone_and_the_others_still_share_a_commit() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let is_taken = |number: &u32| number % 10 == 5;
    for number in (0..100).filter(is_taken) {
        handle.put(&number.to_string(), "earlier").await.unwrap();
    }
    rig.faults.always(Op::Write, LATENCY);
    let written = join_all((0..100).map(|number| handle.write(create(&number.to_string())))).await;

    for (number, written) in (0..100).zip(written) {
        let expected =
            if is_taken(&number) { (Some(Conflict), "earlier") } else { (None, "created") };
        let stored = rig.stored(&number.to_string()).await.unwrap();
        assert_eq!((written.err().map(|error| error.kind()), stored.as_str()), expected);
    }
    let sizes = Vec::from_iter(rig.writes().commits().iter().skip(10).map(Vec::len));
    assert_eq!(sizes, [1, 99, 0, 89]);
}

#[tokio::test(start_paused = true)]
async fn a_shared_commit_that_the_server_finds_too_large_is_split() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, LATENCY);
    rig.faults.once(Op::Write, Fault::Fail(Invalid));
    try_join_all(["a", "b", "c"].map(|key| handle.write(create(key)))).await.unwrap();
    assert_eq!(rig.writes().commits(), [&["a"][..], &["b", "c"], &["b"], &["c"]]);
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_turn_is_not_charged_to_the_timeout() {
    let rig = Rig::new();
    let handle = rig.claim().await.with_timeout(ms(300));
    rig.faults.always(Op::Write, Fault::SlowReply(ms(50)));
    let versions = try_join_all((0..200).map(|_| handle.put("key", ""))).await.unwrap();
    assert!(versions.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test(start_paused = true)]
async fn a_first_write_is_not_charged_for_the_queued_read_of_its_head() {
    let rig = Rig::new();
    let holder = rig.claim().await;
    let attached = Fenced::attach(holder.store().clone(), holder.fence().clone());
    rig.faults.once(Op::Read, Fault::Queued(attached.timeout() * 2));
    rig.faults.always(Op::Write, LATENCY);
    attached.put("key", "value").await.unwrap();
    assert_eq!(rig.stored("key").await.unwrap(), "value");
}

#[tokio::test(start_paused = true)]
async fn a_silent_store_costs_all_who_wait_about_one_timeout() {
    let rig = Rig::new();
    let handle = rig.claim().await.with_timeout(ms(300));
    rig.faults.always(Op::Write, Fault::Hang);
    let began = Instant::now();
    let mut written = join_all((0..50).map(|_| handle.put("key", ""))).await;

    assert!(began.elapsed() < ms(400), "{:?}", began.elapsed());
    for never_sent in written.split_off(1) {
        fails_with(Unavailable, never_sent);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_is_no_longer_polled_holds_up_no_other() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.always(Op::Write, LATENCY);
    rig.faults.always(Op::Read, LATENCY);
    let mut idle = pin!(async {
        let (a, b) = (handle.put("a", ""), handle.put("b", ""));
        tokio::join!(a, b, handle.get("a"), handle.get("b"))
    });
    assert!(idle.as_mut().now_or_never().is_none());

    let others = async { tokio::try_join!(handle.put("b", "later"), handle.get("c")) };
    timeout(ms(100), others).await.unwrap().unwrap();
    assert_eq!(rig.stored("b").await.unwrap(), "later");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_dropped_while_it_waits_is_never_sent() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.always(Op::Write, Fault::SlowReply(ms(50)));
    let dropped = timeout(ms(10), handle.put("dropped", ""));
    let (first, dropped, last) =
        tokio::join!(biased; handle.put("first", ""), dropped, handle.put("last", ""));
    assert!(first.is_ok() && dropped.is_err() && last.is_ok());
    assert_eq!(rig.writes().commits(), [["first"], ["last"]]);
}

#[tokio::test(start_paused = true)]
async fn a_write_keeps_its_own_timeout_behind_one_with_a_longer() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let [patient, hasty] = [30_000, 200].map(|millis| handle.clone().with_timeout(ms(millis)));
    rig.faults.once(Op::Write, Fault::SlowRequest(ms(3000)));
    let (slow, refused) =
        tokio::join!(biased; patient.put("slow", ""), timeout(ms(210), hasty.put("hasty", "")));
    slow.unwrap();
    fails_with(Unavailable, refused.unwrap());
    assert_eq!(rig.writes().commits(), [["slow"]]);
}

#[test]
fn a_handle_goes_on_after_the_runtime_of_its_waiting_writes_has_shut_down() {
    let (rig, first, second) = (Rig::new(), runtime(), runtime());
    let handle = second.block_on(rig.claim());
    rig.faults.once(Op::Write, Fault::Hang);
    for key in ["under way", "waiting"] {
        let handle = handle.clone();
        first.spawn(async move { handle.put(key, "").await });
    }
    first.block_on(tokio::task::yield_now());
    assert_eq!(rig.writes().commits(), [["under way"]]);
    drop(first);

    let both = async { tokio::try_join!(handle.put("a", ""), handle.put("b", "")) };
    second.block_on(both).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_distant_handle_gets_its_writes_in_beside_busy_near_ones() {
    let rig = Rig::new();
    let claimed = rig.claim().await;
    let at = |distance| {
        let faults = Plan::new();
        faults.always(Op::Write, Fault::SlowRequest(distance));
        Fenced::attach(Faulty::new(rig.sound_store.clone(), faults), claimed.fence().clone())
    };
    let busy = async || {
        let near = at(ms(1));
        loop {
            near.put("near", "").await.unwrap();
        }
    };
    let far = at(ms(20));
    let hundred_writes = async {
        sleep(ms(5)).await;
        for number in 0..100 {
            far.write(create(&number.to_string())).await.unwrap();
        }
    };
    tokio::select! {
        _ = join_all([busy(), busy(), busy()]) => {}
        () = hundred_writes => {}
    }
    let sent = far.store().hook().sent(Op::Write).len();
    assert!(sent <= 120, "{sent} tries for 100 writes");
}
