//! Real `leasehold` processes.

use std::ffi::OsStr;
use std::process::{Output, Stdio};
use std::time::Duration;

use integration_tests::{faketime, leasehold_binary};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sqlx::Connection;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::{NAME, SOON, Site, TTL};

/// `program`, without the settings of whoever runs the tests.
fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// The `leasehold` command, with no backend and no store yet.
pub fn leasehold(namespace: &str) -> Command {
    let mut leasehold = command(leasehold_binary());
    leasehold.args(["--namespace", namespace]);
    leasehold
}

/// Tries once to run `echo started` under [`NAME`].
pub async fn run_with_backend(url: &str, namespace: &str, limit: Duration) -> Output {
    let mut run = leasehold(namespace);
    run.args(["--backend", url, "--timeout", &limit.as_secs_f64().to_string()]);
    run.args(["run", NAME, "--no-wait", "--", "echo", "started"]);
    timeout(limit + SOON, run.output()).await.expect("leasehold hangs").unwrap()
}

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
    pub async fn start(site: &Site) -> Self {
        Self::spawn(command("sh"), site).await
    }

    /// With a wall clock that is off by `offset`, such as `+1h`, and true monotonic clocks.
    pub async fn start_with_clock(site: &Site, offset: &str) -> Self {
        let mut shifted = command(faketime());
        shifted.args(["-m", "--exclude-monotonic", "-f", offset, "sh"]);
        Self::spawn(shifted, site).await
    }

    async fn spawn(mut sh: Command, site: &Site) -> Self {
        sh.args(["-c", r#"echo $$; exec "$LEASEHOLD" "$@""#, "sh"]);
        sh.env("LEASEHOLD", leasehold_binary());
        sh.args(["--backend", &site.backend_url(), "--store", &site.store_url()]);
        sh.args(["--namespace", &site.namespace, "--timeout", &SOON.as_secs().to_string()]);
        sh.args(["run", NAME, "--ttl", &TTL.as_secs().to_string()]);
        sh.args(["--", "sh", "-c", "echo $$; exec sh"]);
        let mut process = sh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let leasehold = Pid::from_raw(output.next_line().await.unwrap().unwrap().parse().unwrap());
        Self { process, leasehold, output, shell: None }
    }

    /// Whether the lock is granted, and the shell started, within `limit`.
    pub async fn starts_within(&mut self, limit: Duration) -> bool {
        let Ok(line) = timeout(limit, self.output.next_line()).await else { return false };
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
    pub async fn freeze(&self, site: &Site) {
        // Frozen inside a SQLite transaction it would block the file, which is another story.
        let mut file = Site::open_sqlite(&site.backend_url()).await;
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
