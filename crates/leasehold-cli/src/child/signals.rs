//! The signals that are sent to us on the child's behalf.

use std::io;
use std::task::Poll;

use leasehold::{Error, ErrorKind, Result};
use nix::sys::signal::Signal::{self, *};
use tokio::signal::unix::{self, SignalKind};

use super::sys;

/// Those that end a process unless it handles them.
const ENDING: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// Those of them that ask it to stop. The others mean what the program makes of them.
const STOPPING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const JOB_CONTROL: [Signal; 5] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH];

/// Signals are kept from the moment this is made, so none is missed between a wait and the child.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Catches the signals that would end us.
    pub fn catch() -> Result<Self> {
        let mut signals = Self(Vec::new());
        signals.add_unless_ignored(&ENDING).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot catch signals: {error}"))
        })?;
        Ok(signals)
    }

    /// Adds those that matter only once there is a child.
    pub(super) fn catch_job_control(&mut self) -> io::Result<()> {
        self.add_unless_ignored(&JOB_CONTROL)?;
        self.add(SIGCHLD)
    }

    /// The next signal. Cancel safe.
    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let arrived = self.0.iter_mut().find_map(|(signal, stream)| {
                (stream.poll_recv(context) == Poll::Ready(Some(()))).then_some(*signal)
            });
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The next signal of those that ask us to stop. Cancel safe.
    pub async fn next_stop(&mut self) -> Signal {
        loop {
            if let Some(signal) = Some(self.next().await).filter(|signal| asks_to_stop(*signal)) {
                return signal;
            }
        }
    }

    /// Catching a signal that `nohup` has ignored would also reset it in the child.
    fn add_unless_ignored(&mut self, signals: &[Signal]) -> io::Result<()> {
        signals.iter().filter(|signal| !sys::is_ignored(**signal)).try_for_each(|s| self.add(*s))
    }

    fn add(&mut self, signal: Signal) -> io::Result<()> {
        self.0.push((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        Ok(())
    }
}

pub(super) fn is_ending(signal: Signal) -> bool {
    ENDING.contains(&signal)
}

pub(super) fn asks_to_stop(signal: Signal) -> bool {
    STOPPING.contains(&signal)
}
