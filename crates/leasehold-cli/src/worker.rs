//! Worker processes: copies of this program that answer requests, a line of JSON each way, and
//! that can be stopped and resumed.
//!
//! [`Worker`] is the parent's end and [`serve`] the worker's. No worker outlives its parent.

use std::fmt::Display;
use std::marker::PhantomData;
use std::process::Stdio;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use crate::settings::Settings;

const MAX_LINE_BYTES: u64 = 1 << 20;
const STOP_POLL: Duration = Duration::from_millis(1);
/// They rise, so that a slow disk is not taken for a blocked file every time.
const PROBE_LIMITS_MS: [u64; 6] = [250, 250, 500, 1000, 2000, 4000];

/// A running worker, which is killed when this is dropped.
pub struct Worker<Request, Reply> {
    child: Child,
    pid: Pid,
    /// Once it is, the process id may belong to someone else.
    reaped: bool,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    patience: Duration,
    protocol: PhantomData<fn(Request) -> Reply>,
}

impl<Request: Serialize, Reply: DeserializeOwned> Worker<Request, Reply> {
    /// Runs `leasehold SUBCOMMAND` and waits until it serves. The `settings` go by environment,
    /// since other users can read arguments.
    /// No wait for this worker lasts longer than `patience`.
    pub async fn spawn(subcommand: &str, settings: &Settings, patience: Duration) -> Result<Self> {
        let cannot_start = |error| broken(format!("cannot start a worker: {error}"));
        let mut command = Command::new(std::env::current_exe().map_err(cannot_start)?);
        settings.export(command.as_std_mut())?;
        let mut child = command
            .arg(subcommand)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Keeps the terminal's signals away. And if we die, the kernel hangs up and resumes
            // an orphaned group with a stopped member.
            .process_group(0)
            .spawn()
            .map_err(cannot_start)?;
        let pid = child.id().and_then(|id| i32::try_from(id).ok()).map(Pid::from_raw);
        let (Some(pid), Some(requests), Some(replies)) =
            (pid, child.stdin.take(), child.stdout.take().map(BufReader::new))
        else {
            return Err(broken("a new worker has no process id or no pipes"));
        };
        let protocol = PhantomData;
        let mut worker = Self { child, pid, reaped: false, requests, replies, patience, protocol };
        worker.next_line::<()>().await?;
        Ok(worker)
    }

    /// The worker's process id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Sends `request`, and gives the worker's reply or its error.
    pub async fn ask(&mut self, request: &Request) -> Result<Reply> {
        self.tell(request).await?;
        self.reply().await
    }

    /// The first half of [`Worker::ask`], after which the worker is busy.
    pub async fn tell(&mut self, request: &Request) -> Result<()> {
        let sent = timeout(self.patience, send(&mut self.requests, request)).await;
        sent.map_err(|_| self.too_slow("take a request"))?.map_err(|error| self.fault(error))
    }

    /// The second half of [`Worker::ask`].
    pub async fn reply(&mut self) -> Result<Reply> {
        self.next_line().await
    }

    async fn next_line<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = timeout(self.patience, receive::<Result<T, Failure>>(&mut self.replies)).await;
        match line.map_err(|_| self.too_slow("answer"))?.map_err(|error| self.fault(error))? {
            Some(reply) => reply.map_err(Error::from),
            None => Err(self.fault("it ended without answering")),
        }
    }

    /// Sends SIGSTOP, and waits until every thread of the worker has stopped.
    async fn stop(&mut self) -> Result<()> {
        self.signal(Signal::SIGSTOP)?;
        timeout(self.patience, self.stopped()).await.map_err(|_| self.too_slow("stop"))?
    }

    async fn stopped(&mut self) -> Result<()> {
        loop {
            match waitpid(self.pid, Some(WaitPidFlag::WUNTRACED | WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Stopped(..)) => return Ok(()),
                Ok(WaitStatus::StillAlive) => sleep(STOP_POLL).await,
                _ => {
                    self.reaped = true;
                    return Err(self.fault("it ended instead of stopping"));
                }
            }
        }
    }

    /// Stops the worker at a moment when it blocks nobody: until `probe` gets through, the worker
    /// is resumed and stopped again.
    pub async fn stop_unless_blocking(
        &mut self,
        probe: impl AsyncFn() -> Result<()>,
    ) -> Result<()> {
        for limit in PROBE_LIMITS_MS.map(Duration::from_millis) {
            self.stop().await?;
            match timeout(limit, probe()).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) if !error.is_transient() => return Err(error),
                _ => self.resume()?,
            }
            // Stopping it again at once would find it in the same transaction.
            sleep(limit / 10).await;
        }
        Err(self.fault("a SQLite file was blocked whenever it was stopped"))
    }

    /// Sends SIGCONT.
    pub fn resume(&self) -> Result<()> {
        self.signal(Signal::SIGCONT)
    }

    /// Sends SIGKILL, and waits until the worker is gone.
    pub async fn kill(&mut self) -> Result<()> {
        self.signal(Signal::SIGKILL)?;
        let ended = timeout(self.patience, self.child.wait()).await;
        self.reaped = ended.is_ok();
        ended.map_err(|_| self.too_slow("end"))?.map(drop).map_err(|error| self.fault(error))
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        if self.reaped {
            return Err(self.fault("it has ended"));
        }
        kill(self.pid, signal).map_err(|error| self.fault(format!("cannot send {signal}: {error}")))
    }

    fn too_slow(&self, action: &str) -> Error {
        self.fault(format!("it did not {action} within {:.1?}", self.patience))
    }

    fn fault(&self, cause: impl Display) -> Error {
        broken(format!("worker {} failed: {cause}", self.pid))
    }
}

impl<Request, Reply> Drop for Worker<Request, Reply> {
    fn drop(&mut self) {
        if !self.reaped {
            let _ = self.child.start_kill();
        }
    }
}

/// The worker's end: awaits `start`, then answers requests until the parent closes the pipe.
/// Errors of `start` and `answer` go to the parent.
pub async fn serve<State, Request: DeserializeOwned, Reply: Serialize>(
    start: impl Future<Output = Result<State>>,
    mut answer: impl AsyncFnMut(&mut State, Request) -> Result<Reply>,
) -> Result<()> {
    // A stopped worker would never see the pipe close. It is not stopped before its first line.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)
        .map_err(|error| broken(format!("cannot tie this worker to its parent: {error}")))?;

    let (mut requests, mut replies) = (BufReader::new(tokio::io::stdin()), tokio::io::stdout());
    let cut_off = |error| broken(format!("cannot talk to the parent process: {error}"));
    let started = start.await;
    send(&mut replies, &started.as_ref().map(drop).map_err(Failure::from))
        .await
        .map_err(cut_off)?;
    let mut state = started?;
    while let Some(request) = receive(&mut requests).await.map_err(cut_off)? {
        let reply = answer(&mut state, request).await;
        send(&mut replies, &reply.as_ref().map_err(Failure::from)).await.map_err(cut_off)?;
    }
    Ok(())
}

async fn send(
    pipe: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line).await?;
    pipe.flush().await
}

/// `None` once the other end has closed the pipe.
async fn receive<T: DeserializeOwned>(
    pipe: &mut (impl AsyncBufRead + Unpin),
) -> std::io::Result<Option<T>> {
    let mut line = Vec::new();
    match pipe.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? {
        0 => Ok(None),
        _ => Ok(Some(serde_json::from_slice(&line)?)),
    }
}

fn broken(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// A worker's error on its way to the parent. Its kind decides the exit code, so it comes along.
#[derive(Serialize, Deserialize)]
struct Failure {
    kind: String,
    message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { kind: format!("{:?}", error.kind()), message: error.to_string() }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        use ErrorKind::*;
        let kind = [
            Busy,
            LeaseLost,
            Fenced,
            Indeterminate,
            Denied,
            Invalid,
            Conflict,
            Incompatible,
            UnknownOutcome,
            StepFailed,
            InputMismatch,
            Closed,
        ]
        .into_iter()
        .find(|kind| format!("{kind:?}") == failure.kind);
        Self::new(kind.unwrap_or(Unavailable), failure.message)
    }
}
