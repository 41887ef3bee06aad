//! Pruning ended tasks and idle marks.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{ErrorKind, Fenced, Prune, TaskStatus};

use super::{Remote, Setup, pay, pay_unanswered};
use crate::support::fails_with;

fn of_any_age() -> Prune {
    Prune::older_than(Duration::ZERO)
}

async fn prune(setup: &Setup, what: Prune) -> (u64, u64) {
    let pruned = setup.tasks.prune(&what).await.unwrap();
    (pruned.tasks, pruned.marks)
}

pub async fn pruning_spares_a_task_until_its_unknown_outcome_is_resolved(setup: Setup) {
    for name in ["a/finished", "a/held", "b/finished"] {
        setup.start(name).await.finish(&()).await.unwrap();
    }
    setup.start("a/unfinished").await.release().await.unwrap();
    let doubtful = setup.start("a/doubtful").await;
    pay_unanswered(&doubtful, "charge", &Remote::default()).await;
    doubtful.finish(&()).await.unwrap();
    let _held = setup.locks.lock("a/held").await.unwrap();

    assert_eq!(prune(&setup, of_any_age().prefix("a/")).await, (1, 0));
    assert!(setup.tasks.info("a/finished").await.unwrap().is_none());
    assert_eq!(setup.unknown_steps("a/doubtful").await, ["charge"]);

    setup.tasks.resolve_applied("a/doubtful", "charge", "receipt").await.unwrap();
    assert_eq!(prune(&setup, of_any_age()).await, (2, 0));
    assert_eq!(setup.status("a/held").await, TaskStatus::Finished);
    assert_eq!(setup.status("a/unfinished").await, TaskStatus::Runnable);
}

pub async fn a_pruned_task_refuses_its_old_holder_and_starts_anew_with_new_keys(setup: Setup) {
    let (remote, old) = (Remote::default(), setup.start("order").await);
    pay(&old, "charge", &remote).await.unwrap();
    old.checkpoint(&1).await.unwrap();
    setup.kill(old.clone());
    setup.start("order").await.finish(&()).await.unwrap();
    assert_eq!(prune(&setup, of_any_age()).await, (1, 0));

    let late_copy = Fenced::attach(Arc::clone(&setup.store), old.data().fence().clone());
    fails_with(ErrorKind::Fenced, late_copy.claim().await);
    fails_with(ErrorKind::Fenced, pay(&old, "ship", &remote).await);
    assert_eq!(remote.calls("ship"), []);

    let new = setup.start("order").await;
    assert_eq!(new.state::<u8>().unwrap(), None);
    pay(&new, "charge", &remote).await.unwrap();
    assert_eq!(remote.receipts("charge").len(), 2);
}

pub async fn pruning_marks_takes_only_idle_ones_without_keys(setup: Setup) {
    let claim = async |name| setup.locks.lock(name).claim(&setup.store).await.unwrap();
    let (idle, filled, held) = (claim("idle").await, claim("filled").await, claim("held").await);
    filled.put("key", "value").await.unwrap();
    idle.release().await.unwrap();
    filled.release().await.unwrap();
    setup.tasks.create("task", &()).await.unwrap();

    assert_eq!(prune(&setup, of_any_age().marks(true)).await, (0, 1));
    let late_copy = Fenced::attach(Arc::clone(&setup.store), idle.fence().clone());
    fails_with(ErrorKind::Fenced, late_copy.claim().await);
    held.check().await.unwrap();
    assert_eq!(claim("filled").await.get("key").await.unwrap().unwrap(), b"value");
    assert_eq!(setup.status("task").await, TaskStatus::Runnable);
}
