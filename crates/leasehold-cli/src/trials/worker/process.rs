//! The parent's handle on a worker process.

use std::fmt::Display;
use std::marker::PhantomData;
use std::process::Stdio;
use std::time::Duration;

use leasehold::{Error, Result};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::BufReader;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::failure::{Failure, broken};
use super::pipe::{receive, send};
use crate::settings::Settings;

const STOP_POLL: Duration = Duration::from_millis(1);
/// They rise, so that a slow disk is not taken for a blocked file every time.
const PROBE_TIMEOUTS_MS: [u64; 6] = [250, 250, 500, 1000, 2000, 4000];

/// A running worker, which is killed when this is dropped.
pub struct Worker<Request, Reply> {
    child: Child,
    pid: Pid,
    /// Once it is, the process id may belong to someone else.
    reaped: bool,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    action_timeout: Duration,
    protocol: PhantomData<fn(Request) -> Reply>,
}

impl<Request: Serialize, Reply: DeserializeOwned> Worker<Request, Reply> {
    /// Runs `leasehold SUBCOMMAND` and waits until it serves. The `settings` go by environment,
    /// since other users can read arguments.
    /// No wait for this worker lasts longer than `action_timeout`.
    pub async fn spawn(
        subcommand: &str,
        settings: &Settings,
        action_timeout: Duration,
    ) -> Result<Self> {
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
        let mut worker =
            Self { child, pid, reaped: false, requests, replies, action_timeout, protocol };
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
        let sent = timeout(self.action_timeout, send(&mut self.requests, request)).await;
        sent.map_err(|_| self.too_slow("take a request"))?.map_err(|error| self.fault(error))
    }

    /// The second half of [`Worker::ask`].
    pub async fn reply(&mut self) -> Result<Reply> {
        self.next_line().await
    }

    async fn next_line<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line =
            timeout(self.action_timeout, receive::<Result<T, Failure>>(&mut self.replies)).await;
        match line.map_err(|_| self.too_slow("answer"))?.map_err(|error| self.fault(error))? {
            Some(reply) => reply.map_err(Error::from),
            None => Err(self.fault("it ended without answering")),
        }
    }

    /// Sends SIGSTOP, and waits until every thread of the worker has stopped.
    async fn stop(&mut self) -> Result<()> {
        self.signal(Signal::SIGSTOP)?;
        timeout(self.action_timeout, self.stopped()).await.map_err(|_| self.too_slow("stop"))?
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
        for probe_timeout in PROBE_TIMEOUTS_MS.map(Duration::from_millis) {
            self.stop().await?;
            match timeout(probe_timeout, probe()).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) if !error.is_transient() => return Err(error),
                _ => self.resume()?,
            }
            // Stopping it again at once would find it in the same transaction.
            sleep(probe_timeout / 10).await;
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
        let ended = timeout(self.action_timeout, self.child.wait()).await;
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
        self.fault(format!("it did not {action} within {:.1?}", self.action_timeout))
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
