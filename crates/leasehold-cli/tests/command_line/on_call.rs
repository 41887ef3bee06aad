//! What a person who is woken at night is told, and can do.

use crate::sandbox::{Sandbox, wait_until};

/// The command that ends the text.
fn last_command(text: &str) -> &str {
    text[text.rfind("leasehold ").unwrap()..].trim_end()
}

#[test]
fn show_has_all_that_settling_an_unknown_outcome_takes() {
    let sandbox = Sandbox::new();
    std::fs::write(
        sandbox.path("begin"),
        r#"name="it's \$HOME"; at="--namespace shop --store $LEASEHOLD_STORE"
        leasehold $at task create "$name" --input order-7
        leasehold $at task run "$name" --label web-1 -- leasehold step 'a b' -- \
            sh -c 'seq 5000; printf "\033[2Jcharged id=77"; exit 1' >/dev/null
        leasehold $at task show "$name""#,
    )
    .unwrap();
    let shown = sandbox.sh("sh begin").exits(0).stdout();
    for part in ["order-7", "by web-1, with the key", "  | 5000\n", "\\u{1b}[2Jcharged id=77"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    assert!(!shown.contains("| 4000\n") && !shown.contains('\x1b'), "{shown}");
    let pasted = format!("unset LEASEHOLD_STORE; {}", last_command(&shown));
    sandbox.sh(&pasted).exits(0).says("\"a b\" as not applied");
}

#[test]
fn output_can_be_kept_out_of_the_store() {
    let sandbox = Sandbox::new();
    let script = "leasehold step a --output-tail 0 -- sh secret
        LEASEHOLD_OUTPUT_TAIL=0 leasehold step b -- sh secret
        leasehold step c --output-tail 3 -- sh secret";
    std::fs::write(sandbox.path("secret"), "printf hunter2; exit 1").unwrap();
    sandbox.task(script).exits(1);
    assert!(!sandbox.sh("leasehold export").exits(0).stdout().contains("hunter"));
    assert_eq!(sandbox.step("c")["output"], "er2");
}

#[test]
fn a_password_is_not_in_the_command_to_run_next() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("");
    let busy =
        sandbox.sh("leasehold --store redis://u:hunter2@127.0.0.1:1 run job --no-wait -- true");
    let said = busy.exits(75).says("status job\n").stderr();
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_resolve_says_what_it_recorded_and_can_be_corrected_until_it_is_replayed() {
    let sandbox = Sandbox::new();
    let script = "leasehold step charge -- false; exit 3";
    sandbox.task(script).exits(3).says("leasehold task show job\n");
    sandbox.sh("leasehold task resolve job charge --applied").exits(0).says("an empty output");
    sandbox.task("exit 3").exits(3);
    sandbox.sh("leasehold task resolve job charge --applied --output r-1").exits(0).says("\"r-1\"");
    sandbox.task(script).exits(3).prints("r-1");
    sandbox.sh("leasehold task resolve job charge --applied --output r-2").exits(2).says("final");
    sandbox.task(script).exits(3).prints("r-1");
}

#[test]
fn check_has_a_line_for_each_problem() {
    let sandbox = Sandbox::new();
    let failing = "leasehold task run job --attempts 1 -- leasehold step s -- false";
    sandbox.sh(failing).exits(1);
    let _holder = sandbox.hold("--label web-1");
    let found =
        sandbox.sh("leasehold check job --finished-within 1h --held-under 1ms").exits(1).stdout();
    let lines = Vec::from_iter(found.lines());
    assert_eq!(lines.len(), 4, "{found}");
    for (line, fact) in lines.iter().zip(["overdue", "by web-1", "parked", "unknown outcome"]) {
        assert!(line.contains(fact) && line.contains("Next: leasehold "), "{line}");
    }
}

#[test]
fn check_passes_a_job_that_is_well_and_a_plain_lock_without_a_store() {
    let sandbox = Sandbox::new();
    sandbox.task("true").exits(0);
    let _holder = sandbox.hold("");
    sandbox.sh("leasehold check job --finished-within 1h --held-under 1h").exits(0).prints("");
    assert!(
        sandbox
            .sh("leasehold check job --finished-within 1ms")
            .exits(1)
            .stdout()
            .contains("last finished at")
    );
    sandbox.sh("leasehold --store= check job --held-under 1h").exits(0).prints("");
    sandbox.sh("leasehold --store= check job --held-under 1ms").exits(1);
    sandbox.sh("leasehold check typo").exits(0).says("no task");
}

#[test]
fn after_a_graceful_revoke_the_next_holder_waits_until_the_old_one_has_stopped() {
    let sandbox = Sandbox::new();
    let script =
        "trap 'echo stopping; cat; leasehold put last word; echo old >>effects; exit 0' TERM
        echo in; while :; do sleep 0.05; done";
    let mut old = sandbox.start_task("--ttl 3s --grace 1m --outcome-file outcome", script);
    old.stdout.expect("in");
    let mut next = sandbox.start_task("", "leasehold get last >>effects");
    wait_until("it queues", || sandbox.status()[0]["waiters"] == 1);
    let holder = || sandbox.status()[0]["holders"][0].take();
    let token = holder()["token"].as_u64().unwrap();
    sandbox.sh(&format!("leasehold revoke job --token {} --graceful", token + 1)).exits(1);
    sandbox.sh(&format!("leasehold revoke job --token {token} --graceful")).exits(0);

    old.stdout.expect("stopping");
    let asked_at = holder()["held_ms"].as_u64().unwrap();
    wait_until("it has outlasted a TTL", || holder()["held_ms"].as_u64() > Some(asked_at + 3500));
    old.close_stdin();
    assert_eq!((old.end(), next.end()), (Some(76), Some(0)));
    assert_eq!(sandbox.effects(), ["old", "word"]);
    assert_eq!(sandbox.outcome()["outcome"], "asked_to_stop");
    assert_eq!(sandbox.shown()["runs"][0]["ending"], "released");
}
