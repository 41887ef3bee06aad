//! Jobs on several hosts, outages, and moves between stores.

mod looking;
mod moves;
mod nights;
mod outages;

use integration_tests::Target;

/// Gives the exit code, stdout and stderr.
async fn sh(target: &Target, script: &str) -> (i32, String, String) {
    let output = target.shell(script).output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// Gives the stdout of a script whose every command must succeed.
async fn succeeds(target: &Target, script: &str) -> String {
    let (code, stdout, stderr) = sh(target, &format!("set -e\n{script}")).await;
    assert_eq!(code, 0, "{script}: {stdout}{stderr}");
    stdout
}

fn read(target: &Target, file: &str) -> String {
    std::fs::read_to_string(target.folder().join(file)).unwrap_or_default()
}
