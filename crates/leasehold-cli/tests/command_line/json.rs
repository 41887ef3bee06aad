//! JSON that is stored or shown keeps every digit and character.

use std::fs;

use leasehold::{Json, Locks, Resume, Tasks};

use crate::sandbox::Sandbox;

/// Each of these is changed or refused on its way through a `serde_json::Value`.
const EXACT: &str = concat!(
    r#"{"z":340282366920938463463374607431768211455,"a":-9223372036854775809,"#,
    r#""decimal":0.1234567890123456789012345678901234567890,"price":1.10,"huge":1e400,"#,
    r#""lone":"\ud800","escapes":"\u00e9\/\u0000 \\\" \\","twice":1,"twice":2}"#
);

fn show(sandbox: &Sandbox) -> String {
    let shown = sandbox.sh("leasehold task show job --json").exits(0).stdout();
    serde_json::from_str::<Json>(&shown).unwrap();
    assert_eq!(shown.lines().count(), 1, "{shown}");
    shown
}

#[test]
fn a_resolved_result_is_shown_as_it_was_given_on_one_line() {
    let sandbox = Sandbox::new();
    sandbox.task("leasehold step a -- false").exits(1);
    let given = format!("[\r\n\t{EXACT} ,\n 18446744073709551616, \"\u{202e}\"\n]\n");
    fs::write(sandbox.path("given"), given).unwrap();
    sandbox.sh(r#"leasehold task resolve job a --applied --output-json "$(cat given)""#).exits(0);
    let shown = show(&sandbox);
    assert!(
        shown.contains(&format!(r#""result":[{EXACT},18446744073709551616,"\u202e"]"#)),
        "{shown}"
    );
}

#[tokio::test]
async fn a_programs_input_and_result_reach_the_command_whole() {
    let sandbox = Sandbox::new();
    let locks = Locks::new(leasehold_connect::backend(&sandbox.url("leases.db")).unwrap());
    let tasks = Tasks::new(locks, leasehold_connect::store(&sandbox.url("data.db")).unwrap());
    tasks.create("job", &serde_json::from_str::<Json>(EXACT).unwrap()).await.unwrap();
    sandbox.task("leasehold task input; exit 1").prints(EXACT);

    let Resume::Running(task) = tasks.resume("job").await.unwrap() else { panic!("not running") };
    task.finish(&(u128::MAX, i128::MIN, 0.1 + 0.2)).await.unwrap();
    let result = format!(r#""result":[{},{},0.30000000000000004]"#, u128::MAX, i128::MIN);
    assert!(show(&sandbox).contains(&result));
}

#[test]
fn json_that_a_step_prints_is_replayed_byte_for_byte() {
    let sandbox = Sandbox::new();
    let printed = format!(" {EXACT}\r\n\0\u{2028}😀");
    fs::write(sandbox.path("printed"), &printed).unwrap();
    let step = "leasehold step a -- cat printed";
    sandbox.task(&format!("{step}; rm printed; {step}")).exits(0).prints(&printed.repeat(2));
    assert_eq!(sandbox.step("a")["result"], printed);
}
