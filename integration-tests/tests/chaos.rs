//! A short run of `scripts/chaos` on each topology: one fault of every kind.

use serde_json::{Value, json};
use tokio::process::Command;

/// The report of a run that passed.
async fn chaos(args: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_chaos"));
    // Containers take too long to kill and start for faults of a chosen length.
    command.args(args).env("LEASEHOLD_TEST_RUNTIME", "local").kill_on_drop(true);
    let output = command.output().await.unwrap();
    let [report, log] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{log}{report}");
    serde_json::from_str(&report).unwrap()
}

async fn loses_nothing_and_resumes(topology: &str) {
    let report = chaos(&[topology, "--faults", "6", "--seed", "1"]).await;
    let one_of_each =
        json!({ "kill": 1, "pause": 1, "partition": 1, "failover": 1, "flush": 1, "restore": 1 });
    assert_eq!(report["faults_by_kind"], one_of_each, "{report}");
    assert!(report["acknowledged"].as_u64().unwrap() > 0, "{report}");
    assert_eq!(report["lost"], 0, "{report}");
    assert_eq!(report["resumed_late"], 0, "{report}");
}

#[tokio::test]
async fn etcd() {
    loses_nothing_and_resumes("etcd").await;
}

#[tokio::test]
async fn sentinel() {
    loses_nothing_and_resumes("sentinel").await;
}

#[tokio::test]
async fn cluster() {
    loses_nothing_and_resumes("cluster").await;
}

#[tokio::test]
async fn the_control_loses_updates() {
    let report = chaos(&["sentinel", "--faults", "6", "--seed", "1", "--unfenced"]).await;
    assert!(report["lost"].as_u64().unwrap() > 0, "{report}");
}
