//! No answer of "done already" rests on a write that a failover then loses.

use std::convert::Infallible;
use std::time::Duration;

use integration_tests::{SOON, attached, resume, run_on};
use leasehold::{MemoryBackend, Prune, Query, Result, Resume, StepState, Task, TaskStatus};
use leasehold_conformance::fault::{Fault, Faulty, Op, Pause, Plan};
use tokio::sync::SetOnce;

use super::replicated::{AnyStore, BRIEFLY, Replicated, tasks, unfinished_until};

run_on!(a_repeated_call_waits_for_the_replica, a_prune_waits_for_the_replica:
    redis = Replicated::redis(), postgres = Replicated::postgres());

#[track_caller]
fn assert_unconfirmed<T>(what: &str, answer: Result<T>) {
    let error = answer.err().unwrap_or_else(|| panic!("{what} was reported as done"));
    assert!(error.is_transient(), "{what}: {error}");
}

async fn a_repeated_call_waits_for_the_replica(servers: Replicated) {
    let (leases, store) = (MemoryBackend::new(), servers.store());
    let (patient, hasty) = (tasks(&leases, &store, SOON), tasks(&leases, &store, BRIEFLY));
    patient.create("cancelled", &()).await.unwrap();
    let (finished, stepped) =
        (resume(&patient, "finished").await, resume(&patient, "stepped").await);
    let twin = Task::attach(attached(&store, stepped.data().fence().clone())).await.unwrap();
    let paying = twin.step("pay", &());
    // Each first call is held just before the write that does its work.
    let held = || {
        let (plan, pause) = (Plan::new(), Pause::new());
        plan.once(Op::Write, Fault::PauseRequest(pause.clone()));
        (tasks(&leases, &Faulty::new(store.clone(), plan), SOON), pause)
    };
    let [(creator, creation), (canceller, cancellation)] = [held(), held()];
    let (effect, is_cut) = (Pause::new(), SetOnce::new());
    let status = async |name| patient.info(name).await.unwrap().map(|task| task.status);
    let first_calls = async {
        tokio::join!(
            unfinished_until("the creation", creator.create("created", &1), async || {
                status("created").await.is_some()
            }),
            unfinished_until("the cancel", canceller.cancel("cancelled"), async || {
                status("cancelled").await == Some(TaskStatus::Cancelled)
            }),
            unfinished_until(
                "the finish",
                async {
                    is_cut.wait().await;
                    finished.finish(&2).await
                },
                async || status("finished").await == Some(TaskStatus::Finished)
            ),
            unfinished_until(
                "the result",
                paying.run(async |_| {
                    effect.pass().await;
                    Ok::<_, Infallible>(3)
                }),
                async || {
                    let steps = patient.steps("stepped", &Query::all()).await.unwrap().items;
                    steps.iter().any(|step| matches!(step.state, StepState::Applied(_)))
                }
            ),
        )
    };
    let pauses = [&creation, &cancellation, &effect];
    let cut = async {
        futures_util::future::join_all(pauses.map(Pause::reached)).await;
        servers.link().freeze();
        pauses.into_iter().for_each(Pause::resume);
        is_cut.set(()).unwrap();
    };
    let script = async {
        // Only now, or the script would cancel commits that the standby is about to confirm.
        is_cut.wait().await;
        servers.showing_unconfirmed(std::future::pending::<()>()).await;
    };
    tokio::select! {
        _ = async { tokio::join!(first_calls, cut) } => {}
        () = script => {}
    }
    drop(finished.data().release().await);

    let replayer = attached(&store, stepped.data().fence().clone());
    let replayer = Task::attach(replayer.with_timeout(BRIEFLY * 3)).await.unwrap();
    let (create, cancel, result, rerun, replay) = servers
        .showing_unconfirmed(Box::pin(async {
            tokio::join!(
                hasty.create("created", &1),
                hasty.cancel("cancelled"),
                hasty.result("finished"),
                hasty.resume("finished"),
                replayer.step("pay", &()).run(async |_| Ok::<_, Infallible>(4)),
            )
        }))
        .await;
    assert_unconfirmed("the repeated creation", create);
    assert_unconfirmed("the repeated cancel", cancel);
    assert_unconfirmed("the task's result", result);
    assert_unconfirmed("the finished task", rerun);
    assert_unconfirmed("the replayed step", replay);

    assert_all_is_lost(&leases, &servers.fail_over().await).await;
}

/// Which shows that the answers would have been wrong.
async fn assert_all_is_lost(leases: &MemoryBackend, successor: &AnyStore) {
    let tasks = tasks(leases, successor, SOON);
    assert!(tasks.create("created", &1).await.unwrap());
    assert!(tasks.cancel("cancelled").await.unwrap());
    assert!(matches!(tasks.resume("finished").await.unwrap(), Resume::Running(_)));
    let steps = tasks.steps("stepped", &Query::all()).await.unwrap().items;
    assert!(matches!(steps[0].state, StepState::Running | StepState::Unknown), "{steps:?}");

    assert!(!tasks.create("created", &1).await.unwrap());
    assert!(!tasks.cancel("cancelled").await.unwrap());
}

async fn a_prune_waits_for_the_replica(servers: Replicated) {
    let (leases, store) = (MemoryBackend::new(), servers.store());
    let (patient, hasty) = (tasks(&leases, &store, SOON), tasks(&leases, &store, BRIEFLY));
    resume(&patient, "old").await.finish(&()).await.unwrap();
    let (plan, removal) = (Plan::new(), Pause::new());
    plan.once(Op::Write, Fault::PauseRequest(removal.clone()));
    let pruner = tasks(&leases, &Faulty::new(store.clone(), plan), SOON);
    let all = Prune::older_than(Duration::ZERO);
    let mut first = unfinished_until("the prune", pruner.prune(&all), async || {
        patient.info("old").await.unwrap().is_none()
    });
    tokio::select! {
        () = &mut first => panic!("it was removed too early"),
        () = removal.reached() => servers.link().freeze(),
    }
    removal.resume();
    servers.showing_unconfirmed(first).await;
    assert_unconfirmed("the repeated prune", servers.showing_unconfirmed(hasty.prune(&all)).await);

    let successor = tasks(&leases, &servers.fail_over().await, SOON);
    assert_eq!(successor.prune(&all).await.unwrap().tasks, 1);
}
