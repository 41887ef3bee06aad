//! One partition while it is in this worker's share: its lock, its handler, and their restarts.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::handle::Partition;
use crate::error::Result;
use crate::lease::acquire::{Leases, Settings};
use crate::lease::waiter::Waiter;
use crate::name::Name;
use crate::retry::doubling_pause;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A run that lasts this long starts the pauses again from the first.
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// After the backend has failed to grant the lock.
const ACQUIRE_PAUSE: Duration = Duration::from_millis(500);

pub(super) fn lock_name(name: &Name, number: u32) -> Result<Name> {
    Name::new(&format!("{}/partition/{number}", name.as_str()))
}

/// Ends the lease if the worker is dropped, since work that a handler has spawned may have a clone.
struct Tenure(Partition);

impl Drop for Tenure {
    fn drop(&mut self) {
        self.0.guard.release_in_background();
    }
}

/// What all partitions of a worker share.
pub(super) struct Shifts<'a, H> {
    pub(super) leases: &'a Leases,
    pub(super) name: &'a Name,
    pub(super) settings: &'a Settings,
    pub(super) handler: Mutex<H>,
}

impl<H, F, E> Shifts<'_, H>
where
    H: FnMut(Partition) -> F,
    F: Future<Output = Result<(), E>>,
    E: Display,
{
    /// Returns after `stop`, once the lock is let go. Each run gets a new lease, so that its claim shuts
    /// out whatever the last one has left under way.
    pub(super) async fn serve(&self, number: u32, stop: CancellationToken) {
        let (mut short_runs, mut is_refused) = (0_u32, false);
        // The longest name has been checked.
        let Ok(name) = lock_name(self.name, number) else { return stop.cancelled().await };
        let acquire = async || self.leases.acquire(&name, self.settings, &Waiter::new(None)).await;
        while let Some(acquired) = stop.run_until_cancelled(acquire()).await {
            let was_refused = std::mem::replace(&mut is_refused, acquired.is_err());
            let guard = match acquired {
                Ok(guard) => guard,
                Err(error) => {
                    if !was_refused {
                        tracing::warn!(name = %self.name, number, %error, "cannot take a partition; trying again");
                    }
                    stop.run_until_cancelled(sleep(ACQUIRE_PAUSE)).await;
                    continue;
                }
            };
            let began = Instant::now();
            let Tenure(partition) = &Tenure(Partition { number, guard, stop: stop.clone() });
            if let Err(reason) = self.run(partition).await {
                tracing::warn!(name = %self.name, number, %reason, "a partition's handler has ended");
            }
            let _ = partition.guard.release().await;
            if began.elapsed() >= MAX_PAUSE {
                short_runs = 0;
            }
            stop.run_until_cancelled(sleep(doubling_pause(FIRST_PAUSE, MAX_PAUSE, short_runs)))
                .await;
            short_runs = short_runs.saturating_add(1);
        }
        // The process may exit next, and a place in the queue would hold up the successor.
        let _ = self.leases.await_own_releases(&name).await;
    }

    async fn run(&self, partition: &Partition) -> Result<(), String> {
        let handled = AssertUnwindSafe(async {
            let work = (self.handler.lock())(partition.clone());
            work.await.map_err(|error| error.to_string())
        });
        let overdue = partition.stop.cancelled().then(|()| sleep(self.settings.grace));
        tokio::select! {
            biased;
            ended = partition.guard.run(handled.catch_unwind()) => match ended {
                Ok(Ok(Ok(()))) if partition.is_stopping() => Ok(()),
                Ok(Ok(Ok(()))) => Err("it returned before it was asked to stop".to_owned()),
                Ok(Ok(failed)) => failed,
                Ok(Err(_)) => Err("it panicked".to_owned()),
                Err(lost) => Err(lost.to_string()),
            },
            () = overdue => Err("it was dropped at the end of its grace".to_owned()),
        }
    }
}
