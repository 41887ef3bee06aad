//! The life of a task, and what operators do to it.

use std::sync::Arc;

use leasehold::{Locks, Resume, Store, Task, Tasks};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Works on `job` as a program that uses the library.
#[tokio::main(flavor = "current_thread")]
async fn in_library<T>(sandbox: &Sandbox, work: impl AsyncFnOnce(Task<Arc<dyn Store>>) -> T) -> T {
    let locks = Locks::new(leasehold_connect::backend(&sandbox.url("leases.db")).unwrap());
    let tasks = Tasks::new(locks, leasehold_connect::store(&sandbox.url("data.db")).unwrap());
    match tasks.resume("job").await.unwrap() {
        Resume::Running(task) => work(task).await,
        other => panic!("{other:?}"),
    }
}

fn listed(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let json = sandbox.sh(&format!("leasehold task list --json {options}")).exits(0).stdout();
    let tasks: Vec<Value> = serde_json::from_str(&json).unwrap();
    tasks.iter().map(|task| task["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_task_is_resumed_until_it_exits_0_and_never_after() {
    let sandbox = Sandbox::new();
    sandbox.task("leasehold put state half; exit 3").exits(3);
    assert_eq!(sandbox.outcome()["source"], "child");
    let script = r#"[ "$LEASEHOLD_TASK" = "$LEASEHOLD_FENCE" ] && leasehold get state"#;
    sandbox.task(script).exits(0).prints("half");
    sandbox.task("echo again").exits(0).prints("");
    assert_eq!(sandbox.outcome()["outcome"], "already_finished");
    assert!(sandbox.is_free());
}

#[test]
fn a_task_needs_a_store_and_cannot_nest_in_itself() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold task run job --store '' -- true").exits(2).says("needs a store");
    sandbox.task("leasehold task run job -- true").exits(2).says("enclosing");
}

#[test]
fn a_task_keeps_the_input_that_it_was_created_with() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold task create job --input '-a \"b\"'").exits(0);
    sandbox.sh("leasehold task create job --input '-a \"b\"'").exits(0);
    sandbox.sh("leasehold task create job --input c").exits(65);
    sandbox.task("leasehold task input").exits(0).prints("-a \"b\"");
    sandbox.sh("leasehold task run bare -- leasehold task input").exits(0).prints("");
}

#[test]
fn ten_unclean_ends_park_a_task_until_it_is_retried() {
    let sandbox = Sandbox::new();
    sandbox.task("kill $PPID; exec sleep 300").exits(143);
    sandbox.sh("leasehold task retry job").exits(1).says("not parked");
    for _ in 0..10 {
        sandbox.task("exit 5").exits(5);
    }
    sandbox.task("echo ran").exits(78).prints("").says("task retry");
    assert_eq!(sandbox.outcome()["outcome"], "parked");
    sandbox.sh("leasehold task retry job").exits(0);
    sandbox.task("echo ran").exits(0).prints("ran\n");
}

#[test]
fn cancelling_stops_the_worker_and_later_runs() {
    let sandbox = Sandbox::new();
    let mut worker = sandbox.start_task("--ttl 3s", "echo ready; exec cat");
    worker.stdout.expect("ready");
    sandbox.sh("leasehold task cancel job").exits(0);
    assert_eq!(worker.end(), Some(76));
    sandbox.task("echo ran").exits(78).prints("").says("cancelled");
    sandbox.sh("leasehold task cancel job").exits(1);
    for command in ["show", "cancel", "wake", "retry"] {
        sandbox.sh(&format!("leasehold task {command} typo")).exits(2).says("no task \"typo\"");
    }
}

#[test]
fn a_suspended_task_runs_once_it_is_woken() {
    let sandbox = Sandbox::new();
    in_library(&sandbox, async |task| task.suspend(&()).await.unwrap());
    sandbox.task("true").exits(78).says("task wake");
    sandbox.sh("leasehold task wake job").exits(0);
    sandbox.sh("leasehold task wake job").exits(1);
    sandbox.task("echo ran").exits(0).prints("ran\n");
}

#[test]
fn stored_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.task(r"leasehold step a -- printf '\033[2J\302\233'; exit 1").exits(1);
    in_library(&sandbox, async |task| task.fail("bad\u{1b}[2J\u{9b}").await.unwrap());
    let refused = sandbox.task("true").exits(78).stderr();
    let shown = ["show job", "show job --json", "list --all", "list --all --json"]
        .map(|command| sandbox.sh(&format!("leasehold task {command}")).exits(0).stdout());
    for text in shown.into_iter().chain([refused]) {
        assert!(text.contains("bad\\u") && !text.contains(['\u{1b}', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn an_operator_settles_unknown_outcomes_while_no_worker_holds_the_task() {
    let sandbox = Sandbox::new();
    let script = "for step in a b; do leasehold step $step --input x -- false; done
        leasehold task resolve job a --applied";
    sandbox.task(script).exits(75);
    for bad in ["a", "a --applied --not-applied", "a --not-applied --output x", "c --applied"] {
        sandbox.sh(&format!("leasehold task resolve job {bad}")).exits(2);
    }
    sandbox.sh("leasehold task resolve job a --applied --output receipt").exits(0);
    sandbox.sh("leasehold task resolve job b --not-applied").exits(0);
    let script = "for step in a b; do leasehold step $step --input x -- echo -$step; done";
    sandbox.task(script).exits(0).prints("receipt-b\n");
    sandbox.sh("leasehold task resolve job a --not-applied").exits(2);
}

#[test]
fn a_typed_step_is_resolved_with_json() {
    let sandbox = Sandbox::new();
    let charge = async |task: Task<_>| {
        let result = task.step("a", &()).run(async |_| Err::<Vec<u8>, _>("timed out")).await;
        task.release().await.unwrap();
        result.ok()
    };
    assert_eq!(in_library(&sandbox, charge), None);
    sandbox.sh("leasehold task resolve job a --applied --output-json '[1,'").exits(2);
    sandbox.sh("leasehold task resolve job a --applied --output-json '[1, 2]'").exits(0);
    assert_eq!(in_library(&sandbox, charge), Some(vec![1, 2]));
}

#[test]
fn listing_and_pruning_tell_ended_open_and_unknown_tasks_apart() {
    let sandbox = Sandbox::new();
    let script = "leasehold task create a/open
        leasehold task run a/done -- true
        leasehold task run b/done -- true
        leasehold task run b/unsure -- sh -c 'leasehold step s -- false; true'
        leasehold run idle -- true
        leasehold run kept -- leasehold put key value";
    sandbox.sh(script).exits(0);
    assert_eq!(listed(&sandbox, ""), ["a/open"]);
    assert_eq!(listed(&sandbox, "--all --prefix a/"), ["a/done", "a/open"]);
    assert_eq!(listed(&sandbox, "--unknown"), ["b/unsure"]);

    for (options, tasks, marks) in
        [("1h --marks", 0, 0), ("0 --prefix a/", 1, 0), ("0", 1, 0), ("0 --marks", 0, 1)]
    {
        let pruned = sandbox.sh(&format!("leasehold prune --json --older-than {options}"));
        pruned.exits(0).prints(&format!("{}\n", json!({ "tasks": tasks, "marks": marks })));
    }
    assert_eq!(listed(&sandbox, "--all"), ["a/open", "b/unsure"]);
    sandbox.sh("leasehold get --name kept key").prints("value");
    sandbox.sh("leasehold task run a/done -- echo anew").exits(0).prints("anew\n");
}
