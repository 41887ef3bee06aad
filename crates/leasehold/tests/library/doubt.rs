//! A read never contradicts a write in doubt, and a store that loses writes finishes the handle.

use leasehold::ErrorKind::{self, Conflict, Indeterminate, Unavailable};
use leasehold::adapter::Written;
use leasehold::{Batch, Fenced, Query, Store};
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::timeout;

use crate::rig::{Rig, TestStore, create, fails_with, ms};

type Handle = Fenced<TestStore>;

/// A handle whose write of "key" is still on its way.
async fn in_doubt(rig: &Rig, is_dropped: bool) -> Handle {
    let handle = rig.claim().await;
    rig.faults.always(Op::Write, Fault::Hang);
    if is_dropped {
        timeout(ms(10), handle.put("key", "late")).await.unwrap_err();
    } else {
        fails_with(Indeterminate, handle.put("key", "late").await);
    }
    rig.faults.heal();
    handle
}

#[tokio::test(start_paused = true)]
async fn a_write_that_a_read_did_not_find_never_lands() {
    for (is_dropped, is_listing) in [(false, false), (false, true), (true, false), (true, true)] {
        let rig = Rig::new();
        let handle = in_doubt(&rig, is_dropped).await;
        if is_listing {
            assert_eq!(handle.keys(&Query::all()).await.unwrap().items, [""; 0]);
        } else {
            assert_eq!(handle.clone().get("key").await.unwrap(), None);
        }
        rig.writes().replay().await;
        assert_eq!(rig.stored("key").await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_landed_meanwhile_is_read_and_later_reads_cost_no_write() {
    let rig = Rig::new();
    let handle = in_doubt(&rig, false).await;
    rig.writes().replay().await;
    assert_eq!(handle.get("key").await.unwrap().unwrap(), b"late");

    let sent = rig.writes().commits().len();
    handle.get("key").await.unwrap();
    assert_eq!(rig.writes().commits().len(), sent);
}

#[tokio::test(start_paused = true)]
async fn a_read_fails_for_as_long_as_the_doubt_cannot_be_settled() {
    let rig = Rig::new();
    let handle = in_doubt(&rig, false).await;
    rig.faults.always(Op::Write, Fault::Hang);
    for _ in 0..2 {
        let error = fails_with(Unavailable, handle.get("key").await);
        assert!(error.to_string().contains("still in doubt"), "{error}");
    }
    rig.faults.heal();
    assert_eq!(handle.get("key").await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_later_conflict_does_not_pass_for_settling() {
    let rig = Rig::new();
    let handle = in_doubt(&rig, false).await;
    let requires_the_key = Batch::new().require("key", Some(leasehold::Version::new(1)));
    fails_with(Conflict, handle.write(requires_the_key).await);
    rig.writes().replay().await;
    assert_eq!(rig.stored("key").await, None);
}

#[tokio::test(start_paused = true)]
async fn no_copy_of_a_write_lands_after_its_conflict() {
    // Without a retry, the copy is a duplicate that the handle knows nothing of.
    for is_retried in [true, false] {
        let rig = Rig::new();
        let handle = rig.claim().await;
        handle.put("key", "earlier").await.unwrap();
        if is_retried {
            rig.faults.once(Op::Write, Fault::LoseRequest);
        }
        fails_with(Conflict, handle.write(create("key")).await);

        // A write in a lane, like a SQL step, can meet the condition and leave the head alone.
        let (delete, lane) = (Batch::new().delete("key"), leasehold::adapter::Lane::new(0));
        let delete = leasehold::adapter::Write::new(&delete, 0, b"");
        rig.sound_store.write_in_lane(handle.fence(), lane, delete, ms(1)).await.unwrap();
        let late = rig.writes().replay().await;
        assert!(late.iter().all(|copy| matches!(copy, Written::Moved(_))), "{late:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_access_to_a_store_that_has_lost_writes_finishes_the_handle() {
    for access in ["get", "put", "check"] {
        let rig = Rig::new();
        let handle = rig.claim().await;
        handle.put("key", "lost").await.unwrap();
        rig.sound_store.erase(handle.fence().namespace(), ms(1)).await.unwrap();
        rig.sound_store.claim(handle.fence(), ms(1)).await.unwrap();

        let outcome = match access {
            "get" => handle.get("key").await.map(drop),
            "put" => handle.put("key", "after").await.map(drop),
            _ => handle.check().await,
        };
        let error = fails_with(ErrorKind::Fenced, outcome);
        assert!(error.to_string().contains("gone backwards"), "{access}: {error}");
        fails_with(ErrorKind::Fenced, handle.guard().unwrap().check());
        assert_eq!(rig.stored("key").await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_reply_with_an_older_head_is_no_sign_of_lost_writes() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Read, Fault::SlowReply(ms(100)));
    let (read, written) = tokio::join!(biased; handle.get("key"), handle.put("key", "new"));
    assert!(read.unwrap().is_none() && written.is_ok());
}
