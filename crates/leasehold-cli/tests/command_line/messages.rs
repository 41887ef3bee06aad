//! `task send`, `receive` and `task wait`.

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn messages_arrive_exactly_in_order_and_once_and_are_replayed() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold task send job turn hello").exits(2).says("no task");
    let send = r#"set -e; leasehold task create job; unset LEASEHOLD_BACKEND
        leasehold task send job turn one --id 1; leasehold task send job turn again --id 1
        printf 'two\377\n' | leasehold task send job turn
        leasehold task send job turn --json '{"n": 1.50}'; leasehold task send job turn --json null"#;
    sandbox.sh(send).exits(0).says("was dropped");
    sandbox.sh("leasehold task send job turn --json nonsense").exits(2).says("not JSON");
    sandbox.sh("head -c 600000 /dev/zero | leasehold task send job turn").exits(2).says("limit");
    let receive = "for n in 1 2 3 4; do leasehold receive $n --topic turn; done";
    for code in [3, 0] {
        let ran = sandbox.task(&format!("{receive}; exit {code}")).exits(code);
        assert_eq!(ran.0.stdout, b"onetwo\xff\n{\"n\": 1.50}null");
    }
    sandbox.sh("leasehold task send job turn late").exits(78).says("has finished");
}

#[test]
fn a_receive_that_has_timed_out_does_so_in_every_run() {
    let sandbox = Sandbox::new();
    let receive = "leasehold receive approve --topic approval --wait 100ms";
    sandbox.task(receive).exits(75).says("came in time");
    sandbox.sh("leasehold task send job approval yes").exits(0);
    sandbox.task(receive).exits(75).prints("");
}

#[test]
fn a_suspended_run_is_a_clean_end_whatever_the_script_exits_with() {
    for rest in ["|| exit", "; exit 0"] {
        let (sandbox, script) =
            (Sandbox::new(), format!("leasehold receive 1 --topic turn --suspend {rest}"));
        sandbox.task(&script).exits(78).says("suspended until a message of the topic \"turn\"");
        assert_eq!(sandbox.outcome()["outcome"], "suspended");
        let shown = sandbox.shown();
        assert_eq!(
            (&shown["unclean_ends"], &shown["awaited_topics"]),
            (&json!(0), &json!(["turn"]))
        );
        assert_eq!(shown["runs"][0]["ending"], "suspended");
        sandbox.task("echo ran").exits(78).prints("");
        sandbox.sh("leasehold task send job turn hello").exits(0);
        sandbox.task(&script).exits(0).prints("hello");
    }
    let sandbox = Sandbox::new();
    sandbox
        .task("leasehold receive 1 --topic turn --suspend; leasehold step 2 -- echo ran")
        .exits(78)
        .prints("");
}

#[test]
fn a_wait_tells_how_the_task_has_ended() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold task wait job").exits(2);
    sandbox.sh("leasehold task create job; leasehold task wait job --wait 0").exits(75);
    sandbox.sh("leasehold task run job -- sleep 0.3 & leasehold task wait job").exits(0).prints("");
    let cancelled =
        "leasehold task create other; leasehold task cancel other; leasehold task wait other";
    sandbox.sh(cancelled).exits(78).says("was cancelled");
}
