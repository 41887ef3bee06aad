//! Real `leasehold` processes.

use std::process::Stdio;
use std::time::Duration;

use integration_tests::{
    NAME, SOON, TTL, Target, clean_command, faketime, leasehold_binary, open_sqlite,
};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sqlx::Connection;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

/// `leasehold run NAME -- sh`, with the story typing the shell's commands.
pub struct Shell {
    process: Child,
    /// Not the process above when faketime has forked it.
    leasehold: Pid,
    output: Lines<BufReader<ChildStdout>>,
    /// Known once the lock is held and the shell runs.
    shell: Option<Pid>,
}

impl Shell {
    pub async fn start(target: &Target) -> Self {
        Self::spawn(clean_command("sh"), target).await
    }

    /// With a wall clock that is off by `offset`, such as `+1h`, and true monotonic clocks.
    pub async fn start_with_clock(target: &Target, offset: &str) -> Self {
        let mut shifted = clean_command(faketime());
        shifted.args(["-m", "--exclude-monotonic", "-f", offset, "sh"]);
        Self::spawn(shifted, target).await
    }

    async fn spawn(mut sh: Command, target: &Target) -> Self {
        sh.args(["-c", r#"echo $$; exec "$LEASEHOLD" "$@""#, "sh"]);
        sh.env("LEASEHOLD", leasehold_binary());
        sh.args(["--backend", &target.backend_url(), "--store", &target.store_url()]);
        sh.args([
            "--namespace",
            target.namespace.as_str(),
            "--timeout",
            &SOON.as_secs().to_string(),
        ]);
        sh.args(["run", NAME, "--ttl", &TTL.as_secs().to_string()]);
        sh.args(["--", "sh", "-c", "echo $$; exec sh"]);
        let mut process = sh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let leasehold = Pid::from_raw(output.next_line().await.unwrap().unwrap().parse().unwrap());
        Self { process, leasehold, output, shell: None }
    }

    /// Whether the lock is granted, and the shell started, within `wait`.
    pub async fn starts_within(&mut self, wait: Duration) -> bool {
        let Ok(line) = timeout(wait, self.output.next_line()).await else { return false };
        let pid = line.unwrap().expect("leasehold ended without starting its child");
        self.shell = Some(Pid::from_raw(pid.parse().unwrap()));
        true
    }

    /// Gives a command's exit code and its one line of output. `$LEASEHOLD` is the binary.
    pub async fn ask(&mut self, command: &str) -> (i32, String) {
        let line = format!("output=$({command} </dev/null); echo \"$? $output\"\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        let answer = timeout(SOON, self.output.next_line()).await.expect("the shell hangs");
        let answer = answer.unwrap().expect("the shell has ended");
        let (code, output) = answer.split_once(' ').unwrap();
        (code.parse().unwrap(), output.to_owned())
    }

    /// The number that a command prints.
    pub async fn number(&mut self, command: &str) -> u64 {
        self.ask(command).await.1.parse().unwrap()
    }

    pub async fn token(&mut self) -> u64 {
        self.number("echo $LEASEHOLD_TOKEN").await
    }

    /// Stops `leasehold` and its shell with SIGSTOP.
    pub async fn freeze(&self, target: &Target) {
        // Frozen inside a SQLite transaction it would block the file, which is another story.
        let mut file = open_sqlite(&target.backend_url()).await;
        let keep_out = match &mut file {
            Some(file) => Some(file.begin_with("BEGIN IMMEDIATE").await.unwrap()),
            None => None,
        };
        kill(self.leasehold, Signal::SIGSTOP).unwrap();
        let stopped = waitpid(self.leasehold, Some(WaitPidFlag::WUNTRACED)).unwrap();
        assert_eq!(stopped, WaitStatus::Stopped(self.leasehold, Signal::SIGSTOP));
        if let Some(shell) = self.shell {
            kill(shell, Signal::SIGSTOP).unwrap();
        }
        if let Some(transaction) = keep_out {
            transaction.rollback().await.unwrap();
        }
    }

    pub fn thaw_shell(&self) {
        kill(self.shell.unwrap(), Signal::SIGCONT).unwrap();
    }

    pub fn signal_leasehold(&self, signal: Signal) {
        kill(self.leasehold, signal).unwrap();
    }

    /// Ends the shell's input, and gives the exit code of `leasehold`.
    pub async fn finish(mut self) -> Option<i32> {
        timeout(SOON, self.process.wait()).await.expect("leasehold hangs").unwrap().code()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = kill(self.leasehold, Signal::SIGKILL);
        }
    }
}
