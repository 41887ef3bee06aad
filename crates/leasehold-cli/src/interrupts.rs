//! The signals that ask us to end.

use futures_util::future::select_all;
use leasehold::{Error, ErrorKind, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit;

pub struct Interrupts(Vec<(SignalKind, Signal)>);

impl Interrupts {
    pub fn listen() -> Result<Self> {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let listeners = kinds.into_iter().map(|kind| Ok((kind, signal(kind)?)));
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
