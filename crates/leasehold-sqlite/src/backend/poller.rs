//! SQLite cannot push, so one task polls for all of a backend's waiters.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use leasehold::Owner;
use leasehold::adapter::Request;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};
use tokio::time::{Instant, timeout};

use super::queues::Queues;

const MIN_INTERVAL: Duration = Duration::from_millis(10);
const MAX_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Poller {
    queues: Arc<Queues>,
    granted: watch::Sender<HashSet<Owner>>,
    /// The members of semaphores that wait for their turn, and their tokens.
    members: parking_lot::Mutex<HashMap<Owner, (Arc<Request>, u64)>>,
    running: Arc<Mutex<()>>,
    released_here: Notify,
}

impl Poller {
    pub(super) fn new(queues: Arc<Queues>) -> Arc<Self> {
        let (granted, members, running, released_here) = Default::default();
        Arc::new(Self { queues, granted, members, running, released_here })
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

    /// Like [`Poller::turn_of`], until `member` is among the first of its semaphore.
    pub(super) async fn call_of(self: &Arc<Self>, member: &Arc<Request>, token: u64) {
        self.members.lock().insert(member.owner, (Arc::clone(member), token));
        let _waiting = Waiting(self, member.owner);
        self.turn_of(member.owner).await;
    }

    /// Takes one query for each semaphore. After a failure its members ask, and so learn of it.
    async fn called_members(&self) -> Vec<Owner> {
        let members = Vec::from_iter(self.members.lock().values().cloned());
        let (mut lasts, mut called) = (HashMap::new(), Vec::new());
        for (member, token) in &members {
            let semaphore = (member.keyspace.lock_prefix(), &member.name);
            let last = match lasts.get(&semaphore) {
                Some(last) => *last,
                None => self.queues.last_in_turn(member, MAX_INTERVAL).await.unwrap_or(u64::MAX),
            };
            lasts.insert(semaphore, last);
            called.extend((*token <= last).then_some(member.owner));
        }
        called
    }

    async fn poll(self: Arc<Self>, _running: OwnedMutexGuard<()>) {
        while self.granted.receiver_count() > 0 {
            let started = Instant::now();
            // A failure shows when the waiter next extends its entry.
            let owners = self.queues.newly_granted(MAX_INTERVAL).await.unwrap_or_default();
            let owners = owners.iter().filter_map(|owner| owner.parse().ok());
            let owners = HashSet::from_iter(owners.chain(self.called_members().await));
            if !owners.is_empty() {
                self.granted.send_replace(owners);
            }
            // Long queues make the query slower, and must not make it take a whole core.
            let interval = (started.elapsed() * 4).clamp(MIN_INTERVAL, MAX_INTERVAL);
            let _ = timeout(interval, self.released_here.notified()).await;
        }
    }
}

struct Waiting<'a>(&'a Poller, Owner);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.members.lock().remove(&self.1);
    }
}
