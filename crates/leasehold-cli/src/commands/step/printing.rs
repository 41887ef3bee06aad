//! A step's way to our stdout. A slow reader holds up neither a signal nor the record.

use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::child::Signals;
use crate::{exit, output};

/// How long a reader has for the command's last words, once we have been told to stop.
const AFTER_SIGNAL: Duration = Duration::from_secs(3);

/// A Ctrl-C that we have passed up to the task comes back to us, and must not cut a quick reader short.
const BEFORE_SECOND_SIGNAL: Duration = Duration::from_millis(500);

pub(super) struct Printing(JoinHandle<u8>);

impl Printing {
    /// Prints what is sent, and closes the channel if that fails.
    pub(super) fn start() -> (mpsc::Sender<Vec<u8>>, Self) {
        let (to_print, mut chunks) = mpsc::channel(1);
        let printing = tokio::spawn(async move {
            while let Some(chunk) = chunks.recv().await {
                match print(chunk).await {
                    exit::SUCCESS => {}
                    failure => return failure,
                }
            }
            exit::SUCCESS
        });
        (to_print, Self(printing))
    }

    /// Waits until all is printed, and gives the exit code that follows from that. `forwarded` is a
    /// signal that has come already.
    pub(super) async fn finish(self, forwarded: Option<Signal>, signals: &mut Signals) -> u8 {
        let told_to_stop = async {
            let signal = match forwarded {
                Some(signal) => signal,
                None => signals.next_stop().await,
            };
            sleep(BEFORE_SECOND_SIGNAL).await;
            let rest = AFTER_SIGNAL - BEFORE_SECOND_SIGNAL;
            timeout(rest, signals.next_stop()).await.unwrap_or(signal)
        };
        tokio::select! {
            biased;
            printed = self.0 => printed.unwrap_or(exit::CANNOT_PRINT),
            signal = told_to_stop => exit::for_signal(signal as i32),
        }
    }
}

/// [`output::print`] on a thread of its own.
pub(super) async fn print(bytes: Vec<u8>) -> u8 {
    let printing = move || output::even_in_background(|| output::print(bytes));
    spawn_blocking(printing).await.unwrap_or(exit::CANNOT_PRINT)
}
