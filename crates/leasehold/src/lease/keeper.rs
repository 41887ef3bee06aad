//! Renews all of a client's leases from one task per runtime.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::Instrument;

use super::client::Client;
use super::hold::{Ending, Hold};
use super::timing::attempt_limit;
use crate::Owner;
use crate::retry::backoff;

/// Enough for adapters to fill their batches, few enough to bound memory.
const MAX_RENEWALS_IN_FLIGHT: usize = 1024;
/// The task outlives the last hold by up to this long, so that a busy client need not restart it.
const MAX_SLEEP: Duration = Duration::from_millis(500);

/// A lease is renewed on the runtime that acquired it, since another may stop or shut down.
#[derive(Default)]
pub(crate) struct Keepers(Mutex<Vec<(runtime::Id, Weak<Keeper>)>>);

impl Keepers {
    pub(crate) fn for_this_runtime(&self) -> Arc<Keeper> {
        let (runtime, mut keepers) = (Handle::current().id(), self.0.lock());
        keepers.retain(|(_, keeper)| keeper.strong_count() > 0);
        let known = keepers
            .iter()
            .filter(|(id, _)| *id == runtime)
            .find_map(|(_, keeper)| keeper.upgrade());
        known.unwrap_or_else(|| {
            let keeper = Arc::default();
            keepers.push((runtime, Arc::downgrade(&keeper)));
            keeper
        })
    }

    /// Ends every hold, and then releases them in the background.
    pub(crate) fn shut_down(&self, client: &Arc<Client>) {
        let keepers =
            Vec::from_iter(self.0.lock().iter().filter_map(|(_, keeper)| keeper.upgrade()));
        for keeper in keepers {
            let holds = Vec::from_iter(keeper.schedule.lock().by_time.values().cloned());
            for hold in &holds {
                let _ = hold.end(Ending::ShutDown);
            }
            for hold in &holds {
                keeper.release(client, hold);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Keeper {
    schedule: Mutex<Schedule>,
    earlier_work: Notify,
}

/// Whoever takes a hold out of the schedule answers for its release.
#[derive(Default)]
struct Schedule {
    by_time: BTreeMap<(Instant, Owner), Arc<Hold>>,
    /// When the task looks next; `None` while there is no task.
    next_look: Option<Instant>,
}

impl Schedule {
    fn insert(&mut self, hold: Arc<Hold>, due: Instant) {
        *hold.due.lock() = due;
        self.by_time.insert((due, hold.fence.owner()), hold);
    }

    fn remove(&mut self, hold: &Hold) -> Option<Arc<Hold>> {
        self.by_time.remove(&(*hold.due.lock(), hold.fence.owner()))
    }
}

impl Keeper {
    /// Starts renewing `hold`.
    pub(crate) fn keep(self: &Arc<Self>, client: &Arc<Client>, hold: Arc<Hold>) {
        let due = hold.term().renew_at().min(hold.give_up_at());
        let mut schedule = self.schedule.lock();
        schedule.insert(hold, due);
        let next_look = schedule.next_look;
        schedule.next_look = Some(next_look.map_or(due, |next_look| next_look.min(due)));
        drop(schedule);
        match next_look {
            None => drop(tokio::spawn(
                Task { keeper: Arc::clone(self), finished: false }.run(Arc::clone(client)),
            )),
            Some(next_look) if due < next_look => self.earlier_work.notify_one(),
            Some(_) => {}
        }
    }

    /// Stops renewing `hold`, and tells whether the caller now answers for its release.
    pub(crate) fn forget(&self, hold: &Hold) -> bool {
        self.schedule.lock().remove(hold).is_some()
    }

    /// Stops renewing `hold` and releases it in the background, unless another answers for that.
    pub(crate) fn release(&self, client: &Arc<Client>, hold: &Hold) {
        // Or a shutdown might find it neither here nor among the cleanups.
        let _counted = client.entries.token();
        if self.forget(hold) {
            drop(hold.entry(client));
        }
    }

    fn reschedule(&self, hold: &Hold, due: Instant) {
        let due = due.min(hold.give_up_at());
        let mut schedule = self.schedule.lock();
        if let Some(hold) = schedule.remove(hold) {
            schedule.insert(hold, due);
        }
    }
}

struct Task {
    keeper: Arc<Keeper>,
    finished: bool,
}

impl Task {
    async fn run(mut self, client: Arc<Client>) {
        let keeper = Arc::clone(&self.keeper);
        let mut renewals = FuturesUnordered::new();
        loop {
            let room = MAX_RENEWALS_IN_FLIGHT - renewals.len();
            let Some((due, next_look)) = self.take_due(room) else { return };
            for hold in due {
                let span = tracing::debug_span!("leasehold.renew", name = %hold.fence.name());
                renewals.push(renew(&keeper, &client, hold).instrument(span));
            }
            tokio::select! {
                biased;
                Some(()) = renewals.next() => {}
                () = keeper.earlier_work.notified() => {}
                () = sleep_until(next_look) => {}
            }
        }
    }

    /// The holds that need attention now, and when to look again. `None` ends the task.
    fn take_due(&mut self, room: usize) -> Option<(Vec<Arc<Hold>>, Instant)> {
        let now = Instant::now();
        let mut schedule = self.keeper.schedule.lock();
        if schedule.by_time.is_empty() {
            *schedule = Schedule::default();
            self.finished = true;
            return None;
        }
        let (mut due, mut next_look) = (Vec::new(), now + MAX_SLEEP);
        while let Some(first) = schedule.by_time.first_entry().filter(|_| due.len() < room) {
            let (at, _) = *first.key();
            if at > now {
                next_look = next_look.min(at);
                break;
            }
            let hold = first.remove();
            // It stays in the schedule meanwhile, so that a release can still take it out.
            schedule.insert(Arc::clone(&hold), hold.give_up_at().max(now) + MAX_SLEEP);
            due.push(hold);
        }
        schedule.next_look = Some(next_look);
        Some((due, next_look))
    }
}

impl Drop for Task {
    /// A task that ends with its runtime makes room for another, should the runtime's id be reused.
    fn drop(&mut self) {
        if !self.finished {
            self.keeper.schedule.lock().next_look = None;
        }
    }
}

async fn renew(keeper: &Keeper, client: &Arc<Client>, hold: Arc<Hold>) {
    let Ok(deadline) = hold.deadline() else {
        // The margin is the holder's time to stop, so the lock is not let go before it has passed.
        if Instant::now() < hold.give_up_at() {
            keeper.reschedule(&hold, hold.give_up_at());
        } else {
            keeper.release(client, &hold);
        }
        return;
    };
    let ttl = hold.term().ttl();
    let limit = attempt_limit(ttl).min(client.timeout / 3);
    let give_up = deadline.min(Instant::now() + client.timeout);
    let failure = match timeout_at(give_up, hold.ticket.renew(limit)).await {
        Ok(Ok(Some(term))) => {
            hold.extend(term);
            return keeper.reschedule(&hold, term.renew_at().max(Instant::now() + ttl / 20));
        }
        Ok(Ok(None)) => {
            let _ = hold.end(Ending::Gone);
            return keeper.release(client, &hold);
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the server did not answer".to_owned(),
    };
    let earlier_failures = hold.renewal_failed();
    if earlier_failures == 0 {
        tracing::warn!(name = %hold.fence.name(), %failure, "could not renew a lease; retrying");
    }
    keeper.reschedule(&hold, Instant::now() + backoff(earlier_failures).min(ttl / 10));
}
