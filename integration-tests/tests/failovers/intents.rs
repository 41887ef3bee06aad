//! `leasehold step` while no replica confirms its intent or its result.

use std::process::Stdio;

use integration_tests::{DataDir, SOON, eventually, run_on, shell};
use leasehold::{MemoryBackend, Query, StepState};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};

use super::replicated::{Replicated, tasks};

run_on!(the_next_call_runs_the_command:
    redis = Replicated::redis(), postgres = Replicated::postgres());
run_on!(signals_end_the_wait: redis = Replicated::redis());

/// A script that runs as a task, and takes turns with the test through files.
struct Script {
    folder: DataDir,
    process: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Script {
    /// Cuts the replica off once the script has made the file `ready`, and then makes `cut`.
    async fn start(servers: &Replicated, script: &str) -> Self {
        let folder = DataDir::create();
        folder.write("await", "until [ -e $1 ]; do sleep 0.05; done");
        let mut process =
            shell(folder.path(), &format!("leasehold task run order -- sh -c '{script}'"));
        process.env("LEASEHOLD_BACKEND", "sqlite:leases.db").env("LEASEHOLD_STORE", servers.url());
        let mut process = process.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(process.stderr.take().unwrap()).lines();
        let this = Self { folder, process, log };
        this.until_exists("ready").await;
        servers.link().freeze();
        this.folder.write("cut", "");
        this
    }

    async fn until_exists(&self, file: &str) {
        eventually(SOON, file, async || self.folder.path().join(file).exists()).await;
    }

    async fn until_said(&mut self, words: &str) {
        while !self.log.next_line().await.unwrap().expect(words).contains(words) {}
    }

    async fn stdout(self) -> String {
        let output = self.process.wait_with_output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

async fn the_next_call_runs_the_command(servers: Replicated) {
    let script = "touch ready; sh await cut
        leasehold -v step --timeout 3s pay -- echo first; echo $?; touch failed; sh await back
        leasehold step pay -- echo second";
    let mut script = Script::start(&servers, script).await;
    match servers {
        // Redis takes the withdrawal without its replica.
        Replicated::Redis(_) => script.until_exists("failed").await,
        Replicated::Postgres(_) => script.until_said("is not recorded yet").await,
    }
    servers.link().thaw();
    script.folder.write("back", "");
    script.until_said("was not begun").await;
    assert_eq!(script.stdout().await, "69\nsecond\n");
}

async fn signals_end_the_wait(servers: Replicated) {
    let script = r#"leasehold step ran -- sh -c "touch ready; sh await cut" & ran=$!
        sh await ran; leasehold step unbegun -- echo begun & unbegun=$!
        sh await unbegun; kill $unbegun; wait $unbegun; echo $?
        kill $ran; sh await warned; kill $ran; wait $ran; echo $?"#;
    let mut script = Script::start(&servers, script).await;
    let tasks = tasks(&MemoryBackend::new(), &servers.store(), SOON);
    let steps = async || tasks.steps("order", &Query::all()).await.unwrap().items;
    let has_result = async || matches!(steps().await[0].state, StepState::Applied(_));
    eventually(SOON, "the result waits", has_result).await;
    script.folder.write("ran", "");
    eventually(SOON, "the intent waits", async || steps().await.len() == 2).await;
    script.folder.write("unbegun", "");

    script.until_said("the command was not started").await;
    script.until_said("a second signal gives up").await;
    script.folder.write("warned", "");
    script.until_said("has not recorded that").await;
    servers.link().thaw();
    assert_eq!(script.stdout().await, "143\n143\n");
}
