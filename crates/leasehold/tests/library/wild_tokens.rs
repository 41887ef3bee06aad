//! Tokens far above those that backends give out.

use std::time::Duration;

use leasehold::{ErrorKind, Locks, MemoryBackend, Name, Prune, Token};

use crate::rig::{JOB, Rig, fails_with};

const WILD: u64 = Token::MAX.get() - (1 << 48);

#[tokio::test(start_paused = true)]
async fn other_names_outlive_a_wild_claim_and_a_new_backend() {
    let rig = Rig::new();
    rig.mark(WILD).await;
    let refused = rig.locks.lock(JOB).claim(&rig.store).await;
    drop(rig.locks.lock("other").claim(&rig.store).await.unwrap());

    let restarted = Locks::new(MemoryBackend::new());
    drop(restarted.lock("other").claim(&rig.store).await.unwrap());
    fails_with(ErrorKind::Invalid, refused);
}

#[tokio::test(start_paused = true)]
async fn a_wild_refusal_from_a_service_raises_no_floor() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    fails_with(ErrorKind::Invalid, guard.give_way(guard.fence().refused(WILD)).await);
    assert_eq!(rig.locks.lock(JOB).await.unwrap().token().get(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_follow_a_wild_mark() {
    let rig = Rig::new();
    let _task = rig.start(JOB).await;
    rig.mark(WILD).await;
    fails_with(ErrorKind::Invalid, rig.tasks().cancel(JOB).await);
    assert!(rig.locks.lock("other").await.unwrap().token().get() < 10);
}

#[tokio::test(start_paused = true)]
async fn a_prune_goes_on_past_a_task_with_a_wild_mark() {
    let rig = Rig::new();
    for name in [JOB, "later"] {
        rig.start(name).await.finish(&()).await.unwrap();
    }
    rig.mark(WILD).await;
    let pruned = rig.tasks().prune(&Prune::older_than(Duration::ZERO)).await.unwrap();
    assert_eq!((pruned.tasks, pruned.wild), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_floor_that_was_set_high_on_purpose_still_follows_its_marks() {
    let (rig, high) = (Rig::new(), WILD - (1 << 40));
    rig.locks.raise_floor(&Name::new(JOB).unwrap(), Token::new(high).unwrap()).await.unwrap();
    rig.mark(high + 1000).await;
    rig.claim().await.release().await.unwrap();
    let everything = Prune::older_than(Duration::ZERO).marks(true);
    assert_eq!(rig.tasks().prune(&everything).await.unwrap().marks, 1);
}
