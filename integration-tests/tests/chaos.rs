//! A short run of `scripts/chaos` on each backend and store: one fault of every kind, on both at once.

use serde_json::Value;
use tokio::process::Command;

/// The report of a run that passed.
async fn chaos(args: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_chaos"));
    // Unoptimised workers would otherwise leave the other tests no processor time.
    command.args(["--rest", "80"]).args(args);
    // Containers take too long to kill and start for faults of a chosen length.
    command.env("LEASEHOLD_TEST_RUNTIME", "local").kill_on_drop(true);
    let output = command.output().await.unwrap();
    let [report, log] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{log}{report}");
    serde_json::from_str(&report).unwrap()
}

fn number(report: &Value, pointer: &str) -> u64 {
    report.pointer(pointer).and_then(Value::as_u64).expect(pointer)
}

async fn keeps_all_and_resumes(set_up: &str, expected_kinds: [usize; 2]) {
    let report = chaos(&[set_up, "--faults", "6", "--seed", "1"]).await;
    let kinds =
        ["faults_by_kind", "store_faults_by_kind"].map(|it| report[it].as_object().unwrap().len());
    assert_eq!(kinds, expected_kinds, "{report}");
    for some in ["/at_20_ms/acknowledged", "/calls_judged", "/steps/charges"] {
        assert!(number(&report, some) > 0, "{report}");
    }
    for none in ["/lost", "/steps/repeated", "/steps/forgotten", "/resumed_late"] {
        assert_eq!(number(&report, none), 0, "{report}");
    }
}

/// One after another: each is a dozen processes, and together they would starve the other tests'
/// servers, and hold up their elections.
#[tokio::test]
async fn each_backend_and_store_keeps_all_and_resumes() {
    for (set_up, kinds) in [
        ("cluster+postgres", [6, 6]),
        ("sentinel+etcd", [6, 5]),
        ("etcd+sentinel", [6, 5]),
        ("postgres+mariadb", [1, 3]),
    ] {
        keeps_all_and_resumes(set_up, kinds).await;
    }
}

#[tokio::test]
async fn the_controls_are_caught() {
    let report = chaos(&["sentinel+same", "--faults", "1", "--updates", "250", "--unfenced"]).await;
    assert!(number(&report, "/lost") > 0, "{report}");

    let report = chaos(&["sentinel+same", "--faults", "2", "--forgetful"]).await;
    for some in ["/lost", "/steps/repeated", "/steps/forgotten"] {
        assert!(number(&report, some) > 0, "{report}");
    }
}
