//! SQLite cannot push, so one task polls for all of a backend's waiters.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use leasehold::Owner;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};
use tokio::time::{Instant, timeout};

use super::queues::Queues;

const MIN_INTERVAL: Duration = Duration::from_millis(10);
const MAX_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Poller {
    queues: Arc<Queues>,
    granted: watch::Sender<HashSet<Owner>>,
    running: Arc<Mutex<()>>,
    released_here: Notify,
}

impl Poller {
    pub(super) fn new(queues: Arc<Queues>) -> Arc<Self> {
        let granted = watch::Sender::default();
        Arc::new(Self { queues, granted, running: Arc::default(), released_here: Notify::new() })
    }

    pub(super) fn poll_now(&self) {
        self.released_here.notify_one();
    }

    pub(super) async fn turn_of(self: &Arc<Self>, owner: Owner) {
        let mut granted = self.granted.subscribe();
        loop {
            if let Ok(running) = Arc::clone(&self.running).try_lock_owned() {
                tokio::spawn(Arc::clone(self).poll(running));
            }
            // The timeout covers a task that was ending just as we looked for it.
            let changed = timeout(MAX_INTERVAL, granted.changed()).await.is_ok();
            if changed && granted.borrow_and_update().contains(&owner) {
                return;
            }
        }
    }

    async fn poll(self: Arc<Self>, _running: OwnedMutexGuard<()>) {
        while self.granted.receiver_count() > 0 {
            let started = Instant::now();
            // A failure shows when the waiter next extends its entry.
            let owners = self.queues.newly_granted(MAX_INTERVAL).await.unwrap_or_default();
            if !owners.is_empty() {
                self.granted
                    .send_replace(owners.iter().filter_map(|owner| owner.parse().ok()).collect());
            }
            // Long queues make the query slower, and must not make it take a whole core.
            let interval = (started.elapsed() * 4).clamp(MIN_INTERVAL, MAX_INTERVAL);
            let _ = timeout(interval, self.released_here.notified()).await;
        }
    }
}
