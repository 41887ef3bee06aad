//! What a holder does about a refusal, and what its handles refuse on their own.

use leasehold::ErrorKind::{self, Denied, LeaseLost, Unavailable};
use leasehold::adapter::async_trait;
use leasehold::{Fenced, Locks, MemoryStore, Query, Store, Token};
use leasehold_conformance::fault::{Call, Fault, Faulty, Hook, Op, Reply};
use tokio::time::sleep;

use crate::rig::{JOB, Rig, TTL, assert_invalid, fails_with, ms};

async fn assert_refused_locally(rig: &Rig, handle: &Fenced<impl Store>, kind: ErrorKind) {
    let sent = || [Op::Read, Op::Write].map(|op| rig.faults.sent(op).len());
    let before = sent();
    fails_with(kind, handle.get("key").await);
    fails_with(kind, handle.keys(&Query::all()).await);
    fails_with(kind, handle.check().await);
    fails_with(kind, handle.put("key", "value").await);
    fails_with(kind, handle.delete("key").await);
    fails_with(kind, handle.run(async {}).await);
    assert_eq!(sent(), before);
}

#[tokio::test(start_paused = true)]
async fn after_a_release_handles_refuse_though_the_store_would_not() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    handle.clone().release().await.unwrap();
    assert_refused_locally(&rig, &handle, LeaseLost).await;
    fails_with(LeaseLost, handle.guard().unwrap().claim(&rig.store).await);

    Fenced::attach(rig.store.clone(), handle.fence().clone()).put("key", "value").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn after_a_loss_handles_refuse() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.always(Op::Renew, Fault::Hang);
    handle.guard().unwrap().lost().await;
    assert_refused_locally(&rig, &handle, LeaseLost).await;
}

#[tokio::test(start_paused = true)]
async fn a_read_that_is_retried_past_the_release_is_refused() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Read, Fault::Refuse);
    let (read, released) = tokio::join!(biased; handle.get("key"), handle.release());
    released.unwrap();
    fails_with(LeaseLost, read);
}

#[tokio::test(start_paused = true)]
async fn one_refusal_finishes_the_guard_at_every_store() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let guard = handle.guard().unwrap();
    let elsewhere = guard.claim(&MemoryStore::new()).await.unwrap();
    rig.mark(1000).await;

    fails_with(ErrorKind::Fenced, handle.get("key").await);
    assert_refused_locally(&rig, &handle, ErrorKind::Fenced).await;
    assert_refused_locally(&rig, &elsewhere, ErrorKind::Fenced).await;
    assert_eq!(guard.lost().await.kind(), ErrorKind::Fenced);
    rig.locks.flush().await.unwrap();
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn a_refused_guard_keeps_its_token_and_clears_the_way_for_the_next() {
    let rig = Rig::new();
    rig.mark(1000).await;
    let guard = rig.locks.lock(JOB).await.unwrap();
    let refusal = fails_with(ErrorKind::Fenced, guard.claim(&rig.store).await);
    assert_eq!(refusal.token_to_beat().map(Token::get), Some(1000));
    assert_eq!((guard.is_held(), guard.token().get()), (false, 1));

    let next = rig.rival.lock(JOB).wait(ms(0)).await.unwrap();
    next.claim(&rig.store).await.unwrap().put("key", "value").await.unwrap();
}

#[derive(Debug)]
struct IgnoresTheTokenFloor;

#[async_trait]
impl Hook for IgnoresTheTokenFloor {
    async fn send(&self, call: Call) -> leasehold::Result<Reply> {
        if call.op() == Op::RaiseFloor { Ok(Reply::new(())) } else { call.send().await }
    }
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_stays_behind_is_tried_five_times() {
    let rig = Rig::new();
    rig.mark(1000).await;
    let locks = Locks::new(Faulty::new(rig.sound_backend.clone(), IgnoresTheTokenFloor));
    fails_with(ErrorKind::Fenced, locks.lock(JOB).claim(&rig.store).await);
    assert_eq!(rig.faults.sent(Op::Claim).len(), 5);
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn a_wild_mark_does_not_use_up_the_tokens() {
    let rig = Rig::new();
    rig.mark(Token::MAX.get() - 1).await;
    let result = rig.locks.lock(JOB).claim(&rig.store).await;
    assert_invalid(result, "9007199254740990", "use another name");
    assert_eq!(rig.rival.lock(JOB).wait(ms(0)).await.unwrap().token().get(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_reply_is_lost_keeps_its_token() {
    let rig = Rig::new();
    rig.faults.once(Op::Claim, Fault::LoseReply);
    assert_eq!(rig.claim().await.token().get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_fails_lets_the_lock_go() {
    for kind in [Unavailable, Denied] {
        let rig = Rig::new();
        rig.faults.always(Op::Claim, Fault::Fail(kind));
        fails_with(kind, rig.locks.lock(JOB).claim(&rig.store).await);
        sleep(ms(1)).await;
        assert!(rig.is_free().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_the_store_fails_can_be_repeated() {
    let rig = Rig::new();
    let old = rig.rival.lock(JOB).claim(&rig.sound_store).await.unwrap();
    let revoke = || rig.locks.revoke_and_fence(JOB, old.token(), &rig.store);

    rig.faults.once(Op::Claim, Fault::Fail(ErrorKind::Denied));
    fails_with(ErrorKind::Denied, revoke().await);
    assert_eq!(revoke().await.unwrap(), leasehold::Revoked::Fenced);
    fails_with(ErrorKind::Fenced, old.put("key", "late").await);
}

#[tokio::test(start_paused = true)]
async fn the_waiter_with_the_next_token_takes_over_after_a_revocation() {
    let rig = Rig::new();
    let old = rig.claim().await;
    let revoke = async {
        tokio::time::sleep(TTL / 100).await;
        rig.rival.revoke_and_fence(JOB, old.token(), &rig.sound_store).await.unwrap()
    };
    let (successor, _) = tokio::join!(rig.claim(), revoke);
    successor.put("key", "new").await.unwrap();
    fails_with(ErrorKind::Fenced, old.put("key", "late").await);
}
