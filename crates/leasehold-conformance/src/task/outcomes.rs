//! What the journal makes of a step's result, its failure and its silence.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Query, Resume, StepError, StepState};
use tokio::time::sleep;

use super::{Breakpoint, Remote, Setup, pay, pay_unanswered, running};
use crate::awkward::awkward_texts;
use crate::support::{all_pages, fails_with};

pub async fn a_step_that_outlasts_the_ttl_runs_once_and_one_successor_settles_it(setup: Setup) {
    let (remote, breakpoint, ttl) = (Remote::default(), Breakpoint::at(1), Duration::from_secs(2));
    let lock = || setup.locks.lock("order").ttl(ttl);
    let task = running(setup.tasks.resume_with(lock()).await);
    let mut slow =
        Box::pin(task.step("charge", &()).run(|key| breakpoint.around(remote.call("charge", key))));
    assert!(breakpoint.drive(&mut slow).await.is_none());
    for _ in 0..12 {
        fails_with(ErrorKind::Busy, setup.tasks.resume_with(lock().wait(ttl / 10)).await);
    }
    drop(slow);
    setup.kill(task);

    let questions = Cell::new(0);
    let successor = async || match setup.tasks.resume("order").await.unwrap() {
        Resume::Running(task) => {
            let ask = async |key| {
                questions.set(questions.get() + 1);
                sleep(Duration::from_millis(50)).await;
                Ok::<_, StepError>(remote.find(key))
            };
            let step = task.step("charge", &()).run_or_ask(|key| remote.call("charge", key), ask);
            let receipt = step.await.unwrap();
            task.finish(&receipt).await.unwrap();
            receipt
        }
        Resume::Finished(result) => result.parse().unwrap(),
        other => panic!("{other:?}"),
    };
    let results = join_all((0..10).map(|_| successor())).await;
    assert_eq!((questions.get(), remote.calls("charge").len()), (1, 1));
    assert_eq!(results, vec![remote.receipts("charge").concat(); 10]);
}

pub async fn a_death_on_either_side_of_an_effect_is_unknown_and_a_rerun_keeps_the_key(
    setup: Setup,
) {
    for (name, calls_made) in [("before", 0), ("after", 1)] {
        let (remote, breakpoint) = (Remote::default(), Breakpoint::at(calls_made));
        let (task, first_key) = (setup.start(name).await, Cell::new(None));
        let effect = |key| {
            first_key.set(Some(key));
            breakpoint.around(remote.call("charge", key))
        };
        assert!(breakpoint.drive(task.step("charge", &()).run(effect)).await.is_none());
        assert_eq!(setup.unknown_steps(name).await, [""; 0], "its holder is at work on it");
        setup.kill(task);
        assert_eq!(setup.unknown_steps(name).await, ["charge"]);

        let task = setup.start(name).await;
        fails_with(ErrorKind::UnknownOutcome, pay(&task, "charge", &remote).await);
        assert_eq!(remote.calls("charge").len(), calls_made);
        task.release().await.unwrap();

        let task = setup.start(name).await;
        task.step("charge", &()).rerun().run(|key| remote.call("charge", key)).await.unwrap();
        assert_eq!(remote.calls("charge"), vec![first_key.get().unwrap(); calls_made + 1]);
    }
}

pub async fn a_step_with_other_input_is_an_error_and_never_a_replay(setup: Setup) {
    let (remote, task) = (Remote::default(), setup.start("order").await);
    let receipt = pay(&task, "recorded", &remote).await.unwrap();
    pay_unanswered(&task, "open", &remote).await;
    task.release().await.unwrap();

    let task = setup.start("order").await;
    for name in ["recorded", "open"] {
        let step = task.step(name, "other").rerun().run(|key| remote.call(name, key));
        fails_with(ErrorKind::InputMismatch, step.await);
    }
    task.release().await.unwrap();

    assert_eq!(pay(&setup.start("order").await, "recorded", &remote).await.unwrap(), receipt);
    assert_eq!([remote.calls("recorded").len(), remote.calls("open").len()], [1, 1]);
}

pub async fn not_applied_erases_its_own_intent_but_no_earlier_unknown(setup: Setup) {
    let refused = async |_| Err::<String, _>(StepError::not_applied("connection refused"));
    let (remote, task) = (Remote::default(), setup.start("order").await);
    fails_with(ErrorKind::Unavailable, task.step("untried", &()).run(refused).await);
    pay_unanswered(&task, "charge", &remote).await;
    setup.kill(task);

    let task = setup.start("order").await;
    fails_with(ErrorKind::UnknownOutcome, task.step("charge", &()).rerun().run(refused).await);
    assert_eq!(setup.unknown_steps("order").await, ["charge"]);
    task.release().await.unwrap();

    let task = setup.start("order").await;
    fails_with(ErrorKind::UnknownOutcome, pay(&task, "charge", &remote).await);
    pay(&task, "untried", &remote).await.unwrap();
    assert_eq!(remote.calls("charge").len(), 1);
}

pub async fn a_known_failure_is_replayed(setup: Setup) {
    let (remote, task) = (Remote::default(), setup.start("order").await);
    let declined = async |_| Err::<String, _>(StepError::failed("card declined"));
    fails_with(ErrorKind::StepFailed, task.step("charge", &()).run(declined).await);
    setup.kill(task);

    let replayed = pay(&setup.start("order").await, "charge", &remote).await;
    assert!(fails_with(ErrorKind::StepFailed, replayed).to_string().contains("card declined"));
    assert_eq!(remote.calls("charge"), []);
}

pub async fn an_operator_resolves_only_unknown_steps_and_shuts_out_the_old_holder(setup: Setup) {
    let (remote, tasks, old) = (Remote::default(), &setup.tasks, setup.start("order").await);
    pay(&old, "recorded", &remote).await.unwrap();
    pay_unanswered(&old, "applied", &remote).await;
    pay_unanswered(&old, "not applied", &remote).await;
    fails_with(ErrorKind::Busy, tasks.resolve_not_applied("order", "applied").await);
    setup.kill(old.clone());

    tasks.resolve_applied("order", "applied", "by hand").await.unwrap();
    fails_with(ErrorKind::Fenced, old.finish("late").await);
    tasks.resolve_not_applied("order", "not applied").await.unwrap();
    for step in ["recorded", "never begun"] {
        fails_with(ErrorKind::Invalid, tasks.resolve_applied("order", step, "again").await);
    }
    assert_eq!(setup.unknown_steps("order").await, [""; 0]);

    let task = setup.start("order").await;
    assert_eq!(pay(&task, "applied", &remote).await.unwrap(), "by hand");
    pay(&task, "not applied", &remote).await.unwrap();
    assert_eq!((remote.calls("not applied").len(), remote.receipts("not applied").len()), (2, 1));
    task.release().await.unwrap();
    for step in ["applied", "not applied"] {
        fails_with(ErrorKind::Invalid, tasks.resolve_applied("order", step, "again").await);
    }
}

pub async fn awkward_step_names_are_separate_steps_and_are_listed_in_pages(setup: Setup) {
    let (remote, task) = (Remote::default(), setup.start("order").await);
    let mut names = awkward_texts();
    names.sort();
    for name in &names {
        pay(&task, name, &remote).await.unwrap();
    }

    let steps =
        all_pages(Query::all().size(7), async |query| setup.tasks.steps("order", query).await)
            .await;
    assert_eq!(steps.iter().map(|step| step.name.clone()).collect::<Vec<_>>(), names);
    for step in steps {
        let StepState::Applied(result) = &step.state else { panic!("{step:?}") };
        assert_eq!(remote.receipts(&step.name), [result.parse::<String>().unwrap()]);
        assert_eq!(remote.calls(&step.name), [step.key]);
    }
}
