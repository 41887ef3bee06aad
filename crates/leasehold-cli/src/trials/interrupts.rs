//! The signals that ask us to end.

use futures_util::future::select_all;
use leasehold::{Error, ErrorKind, Result};
use nix::sys::signal::Signal::SIGHUP;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::child::is_ignored;
use crate::exit;

pub struct Interrupts(Vec<(SignalKind, Signal)>);

impl Interrupts {
    pub fn listen() -> Result<Self> {
        // A run under `nohup` must outlast its terminal.
        let hangup = (!is_ignored(SIGHUP)).then(SignalKind::hangup);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
        let listeners = kinds.map(|kind| Ok((kind, signal(kind)?)));
        listeners.collect::<std::io::Result<_>>().map(Self).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot listen for signals: {error}"))
        })
    }

    /// Waits for one, and gives the exit code that stands for it.
    pub async fn next(&mut self) -> u8 {
        let arrivals = self.0.iter_mut().map(|(kind, listener)| {
            Box::pin(async {
                listener.recv().await;
                kind.as_raw_value()
            })
        });
        exit::for_signal(select_all(arrivals).await.0)
    }
}
