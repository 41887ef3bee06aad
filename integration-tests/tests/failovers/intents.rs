//! An intent that no replica has confirmed, and whose effect therefore has not begun.

use std::process::Output;

use integration_tests::{DataDir, SOON, eventually, run_on, shell};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::replicated::Replicated;

run_on!(the_next_call_runs_the_command:
    redis = Replicated::redis(), postgres = Replicated::postgres());

const SCRIPT: &str = "leasehold task run order -- sh -c '
    await() { until [ -e $1 ]; do sleep 0.05; done; }
    touch claimed; await cut
    leasehold -v step --timeout 3s pay -- echo first; echo $?; touch failed; await back
    leasehold step pay -- echo second'";

async fn the_next_call_runs_the_command(servers: Replicated) {
    let folder = DataDir::create();
    let exists =
        async |file| eventually(SOON, file, async || folder.path().join(file).exists()).await;
    let mut script = shell(folder.path(), SCRIPT);
    script.env("LEASEHOLD_BACKEND", "sqlite:leases.db").env("LEASEHOLD_STORE", servers.url());
    let pipe = std::process::Stdio::piped;
    let mut script = script.stdout(pipe()).stderr(pipe()).spawn().unwrap();
    let mut log = BufReader::new(script.stderr.take().unwrap()).lines();
    let mut until_said = async |words: &str| {
        while !log.next_line().await.unwrap().expect(words).contains(words) {}
    };
    exists("claimed").await;
    servers.link().freeze();
    folder.write("cut", "");

    match servers {
        // Redis takes the withdrawal without its replica.
        Replicated::Redis(_) => exists("failed").await,
        Replicated::Postgres(_) => until_said("is not recorded yet").await,
    }
    servers.link().thaw();
    folder.write("back", "");
    until_said("was not begun").await;
    let Output { status, stdout, .. } = script.wait_with_output().await.unwrap();
    assert_eq!((status.code(), &*String::from_utf8_lossy(&stdout)), (Some(0), "69\nsecond\n"));
}
