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
use crate::fence::Owner;
use crate::retry::backoff;

/// Enough for adapters to fill their batches, few enough to bound memory.
const MAX_RENEWALS_IN_FLIGHT: usize = 1024;
/// The task notices within this time that the last hold is gone.
const MAX_SLEEP: Duration = Duration::from_millis(500);
/// It ends only if no hold has come for this long, so that a busy client need not restart it for each.
const LINGER: Duration = Duration::from_millis(100);

/// A lease is renewed on the runtime that acquired it, since another may stop or shut down, or else on
/// its client's own thread.
#[derive(Default)]
pub(super) struct Renewers(Mutex<Vec<(runtime::Id, Weak<Renewer>)>>);

impl Renewers {
    pub(super) fn on(&self, runtime: &Handle, client: &Arc<Client>) -> Arc<Renewer> {
        let mut renewers = self.0.lock();
        renewers.retain(|(_, renewer)| renewer.strong_count() > 0);
        let known = renewers
            .iter()
            .filter(|(id, _)| *id == runtime.id())
            .find_map(|(_, renewer)| renewer.upgrade());
        known.unwrap_or_else(|| {
            let (schedule, earlier_work) = Default::default();
            let (client, runtime) = (Arc::clone(client), runtime.clone());
            let renewer = Arc::new(Renewer { client, runtime, schedule, earlier_work });
            renewers.push((renewer.runtime.id(), Arc::downgrade(&renewer)));
            renewer
        })
    }

    /// Ends every hold, and then releases them in the background.
    pub(super) fn shut_down(&self) {
        let renewers =
            Vec::from_iter(self.0.lock().iter().filter_map(|(_, renewer)| renewer.upgrade()));
        for renewer in renewers {
            let holds = Vec::from_iter(renewer.schedule.lock().by_time.values().cloned());
            for hold in &holds {
                let _ = hold.end(Ending::ShutDown);
            }
            for hold in &holds {
                renewer.release(hold);
            }
        }
    }
}

pub(super) struct Renewer {
    pub(super) client: Arc<Client>,
    runtime: Handle,
    schedule: Mutex<Schedule>,
    earlier_work: Notify,
}

/// Whoever takes a hold out of the schedule answers for its release.
#[derive(Default)]
struct Schedule {
    by_time: BTreeMap<(Instant, Owner), Arc<Hold>>,
    /// When the task next checks the schedule; `None` while there is no task.
    next_check: Option<Instant>,
    /// A hold has come since the last check.
    is_in_use: bool,
}

impl Schedule {
    fn insert(&mut self, hold: Arc<Hold>, due: Instant) {
        hold.set_due(due);
        self.by_time.insert((due, hold.fence.owner()), hold);
    }

    fn remove(&mut self, hold: &Hold) -> Option<Arc<Hold>> {
        self.by_time.remove(&(hold.due(), hold.fence.owner()))
    }
}

impl Renewer {
    /// Starts renewing `hold`.
    pub(super) fn keep(self: &Arc<Self>, hold: Arc<Hold>) {
        let due = hold.term().renew_at().min(hold.release_at());
        let mut schedule = self.schedule.lock();
        schedule.insert(hold, due);
        schedule.is_in_use = true;
        let next_check = schedule.next_check;
        schedule.next_check = Some(next_check.map_or(due, |next_check| next_check.min(due)));
        drop(schedule);
        match next_check {
            None => {
                let renewals = RenewalLoop { renewer: Arc::clone(self), finished: false };
                drop(self.runtime.spawn(renewals.run()));
            }
            Some(next_check) if due < next_check => self.earlier_work.notify_one(),
            Some(_) => {}
        }
    }

    /// Stops renewing `hold`, and tells whether the caller now answers for its release.
    pub(super) fn forget(&self, hold: &Hold) -> bool {
        self.schedule.lock().remove(hold).is_some()
    }

    /// Stops renewing `hold` and releases it in the background, unless another answers for that.
    pub(super) fn release(&self, hold: &Hold) {
        // Or a shutdown might find it neither here nor among the cleanups.
        let _counted = self.client.entries.token();
        if self.forget(hold) {
            drop(hold.begin_release(&self.client));
        }
    }

    fn reschedule(&self, hold: &Hold, due: Instant) {
        let due = due.min(hold.release_at());
        let mut schedule = self.schedule.lock();
        if let Some(hold) = schedule.remove(hold) {
            schedule.insert(hold, due);
        }
    }
}

struct RenewalLoop {
    renewer: Arc<Renewer>,
    finished: bool,
}

impl RenewalLoop {
    async fn run(mut self) {
        let renewer = Arc::clone(&self.renewer);
        let mut renewals = FuturesUnordered::new();
        loop {
            let room = MAX_RENEWALS_IN_FLIGHT - renewals.len();
            let Some((due, next_check)) = self.take_due(room) else { return };
            for hold in due {
                let span = tracing::debug_span!("leasehold.renew", name = %hold.fence.name());
                renewals.push(renew(&renewer, hold).instrument(span));
            }
            tokio::select! {
                biased;
                Some(()) = renewals.next() => {}
                () = renewer.earlier_work.notified() => {}
                () = sleep_until(next_check) => {}
            }
        }
    }

    /// The holds that need attention now, and when to check again. `None` ends the task.
    fn take_due(&mut self, room: usize) -> Option<(Vec<Arc<Hold>>, Instant)> {
        let now = Instant::now();
        let mut schedule = self.renewer.schedule.lock();
        if !std::mem::take(&mut schedule.is_in_use) && schedule.by_time.is_empty() {
            *schedule = Schedule::default();
            self.finished = true;
            return None;
        }
        let sleep = if schedule.by_time.is_empty() { LINGER } else { MAX_SLEEP };
        let (mut due, mut next_check) = (Vec::new(), now + sleep);
        while let Some(first) = schedule.by_time.first_entry().filter(|_| due.len() < room) {
            let (at, _) = *first.key();
            if at > now {
                next_check = next_check.min(at);
                break;
            }
            let hold = first.remove();
            // It stays in the schedule meanwhile, so that a release can still take it out.
            schedule.insert(Arc::clone(&hold), hold.release_at().max(now) + MAX_SLEEP);
            due.push(hold);
        }
        schedule.next_check = Some(next_check);
        Some((due, next_check))
    }
}

impl Drop for RenewalLoop {
    /// A task that ends with its runtime makes room for another, should the runtime's id be reused.
    fn drop(&mut self) {
        if !self.finished {
            self.renewer.schedule.lock().next_check = None;
        }
    }
}

async fn renew(renewer: &Renewer, hold: Arc<Hold>) {
    let Ok(deadline) = hold.deadline() else {
        // The margin is the holder's time to stop, so the lock is not let go before it has passed.
        if Instant::now() < hold.release_at() {
            renewer.reschedule(&hold, hold.release_at());
        } else {
            renewer.release(&hold);
        }
        return;
    };
    let (client, ttl) = (&renewer.client, hold.term().ttl());
    let timeout = client.attempt_timeout(ttl);
    let deadline = deadline.min(Instant::now() + client.timeout);
    let failure = match timeout_at(deadline, hold.ticket.renew(timeout)).await {
        Ok(Ok(Some(term))) => {
            hold.extend(term);
            if hold.ticket.is_asked_to_stop() {
                hold.ask_to_stop();
            }
            return renewer.reschedule(&hold, term.renew_at().max(Instant::now() + ttl / 20));
        }
        Ok(Ok(None)) => {
            let _ = hold.end(Ending::Gone);
            return renewer.release(&hold);
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the server did not answer".to_owned(),
    };
    let earlier_failures = hold.renewal_failed();
    if earlier_failures == 0 {
        tracing::warn!(name = %hold.fence.name(), %failure, "could not renew a lease; retrying");
    }
    renewer.reschedule(&hold, Instant::now() + backoff(earlier_failures).min(ttl / 10));
}
