//! The state of one granted lease.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::{BoxFuture, select_all};
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::client::Client;
use super::entry::Entry;
use crate::contract::backend::Ticket;
use crate::contract::timing::Term;
use crate::error::{Error, ErrorKind};
use crate::fence::Fence;
use crate::meter;

/// Keeps a sum with the clock from overflowing.
const LONGEST_GRACE: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// Why a hold is over.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Released,
    ShutDown,
    Expired,
    Gone,
    MaxHold,
    AskedToStop,
    Refused(Error),
}

impl Ending {
    /// The reason as metrics label it, unless the holder let go.
    fn loss(&self) -> Option<&'static str> {
        match self {
            Self::Released | Self::ShutDown => None,
            Self::Expired => Some("expired"),
            Self::Gone => Some("gone"),
            Self::MaxHold => Some("max_hold"),
            Self::AskedToStop => Some("asked_to_stop"),
            Self::Refused(_) => Some("refused"),
        }
    }
}

/// Another lock that is held for exactly as long as a hold. Dropping it releases that lock.
pub(super) trait Companion: Send + Sync {
    fn hold(&self) -> Arc<Hold>;
    fn let_go(&self) -> BoxFuture<'_, ()>;
}

/// What the holder has chosen.
pub(super) struct Terms {
    pub(super) max_hold: Option<Duration>,
    pub(super) grace: Duration,
    pub(super) is_metered: bool,
}

pub(super) struct Hold {
    pub(super) fence: Fence,
    pub(super) ticket: Arc<dyn Ticket>,
    runtime: Handle,
    /// `None` keeps it out of the metrics.
    metered_since: Option<Instant>,
    max_hold_until: Option<Instant>,
    grace: Duration,
    state: Mutex<State>,
    /// It has ended, or its holder was asked to stop.
    changed: Notify,
    /// Boxed, since a client may hold very many plain locks, which have none.
    dependency: OnceLock<Box<Dependency>>,
}

struct Dependency {
    /// The companion's. The hold that depends on it ends with it.
    hold: Arc<Hold>,
    companion: Mutex<Option<Box<dyn Companion>>>,
}

struct State {
    term: Term,
    ending: Option<Ending>,
    failed_renewals: u32,
    /// Its place in the renewer's schedule.
    due: Instant,
    /// The end of the grace, once the holder has been asked to stop.
    stop_by: Option<Instant>,
    /// Dropped when the release begins.
    attachment: Option<Box<dyn Send + Sync>>,
}

impl Hold {
    pub(super) fn new(
        fence: Fence,
        ticket: Arc<dyn Ticket>,
        runtime: Handle,
        term: Term,
        Terms { max_hold, grace, is_metered }: Terms,
    ) -> Self {
        let now = Instant::now();
        let max_hold_until = max_hold.and_then(|max_hold| now.checked_add(max_hold));
        let (ending, failed_renewals, stop_by, attachment) = Default::default();
        let due = term.renew_at();
        let state = Mutex::new(State { term, ending, failed_renewals, due, stop_by, attachment });
        Self {
            fence,
            ticket,
            runtime,
            metered_since: is_metered.then_some(now),
            max_hold_until,
            grace,
            state,
            changed: Notify::new(),
            dependency: OnceLock::new(),
        }
    }

    pub(super) fn set_companion(&self, companion: impl Companion + 'static) {
        let (hold, companion) = (companion.hold(), Mutex::new(Some(Box::new(companion) as _)));
        let _ = self.dependency.set(Box::new(Dependency { hold, companion }));
    }

    pub(super) fn take_companion(&self) -> Option<Box<dyn Companion>> {
        self.dependency.get()?.companion.lock().take()
    }

    /// Keeps `attachment` until the release, unless the hold has ended.
    pub(super) fn attach(&self, attachment: impl Send + Sync + 'static) {
        let mut state = self.state();
        if state.ending.is_none() {
            state.attachment = Some(Box::new(attachment));
        }
    }

    fn depends_on(&self) -> Option<&Self> {
        self.dependency.get().map(|dependency| &*dependency.hold)
    }

    pub(super) fn due(&self) -> Instant {
        self.state.lock().due
    }

    pub(super) fn set_due(&self, due: Instant) {
        self.state.lock().due = due;
    }

    /// Every look at the state reads the clock first, so that a lease that ran out while this
    /// process stalled is over for good, whatever reply comes next.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let deadline = self.holders_deadline(&state);
        if state.ending.is_none() && Instant::now() >= deadline {
            let ending = match Some(deadline) {
                at if at == state.stop_by => Ending::AskedToStop,
                at if at == self.max_hold_until => Ending::MaxHold,
                _ => Ending::Expired,
            };
            self.record(&mut state, ending);
        }
        if state.ending.is_none()
            && let Some(Err(ending)) = self.depends_on().map(|other| other.deadline())
        {
            self.record(&mut state, ending);
        }
        state
    }

    fn record(&self, state: &mut State, ending: Ending) {
        if ending.loss().is_some() {
            tracing::warn!(reason = %self.error(&ending), "lease lost");
        }
        if let Some(granted) = self.metered_since {
            meter::held(granted.elapsed());
            ending.loss().into_iter().for_each(meter::lease_lost);
        }
        state.ending = Some(ending);
        self.changed.notify_waiters();
    }

    fn deadline_of(&self, term: Term) -> Instant {
        let companion = self.depends_on().map(|other| other.term().deadline());
        [self.max_hold_until, companion].into_iter().flatten().fold(term.deadline(), Ord::min)
    }

    /// The end of a grace stops the holder, and does not free the lock.
    fn holders_deadline(&self, state: &State) -> Instant {
        state.stop_by.into_iter().fold(self.deadline_of(state.term), Ord::min)
    }

    /// Begins the grace, unless it has begun.
    pub(super) fn ask_to_stop(&self) {
        let mut state = self.state.lock();
        if state.stop_by.is_none() {
            tracing::warn!(name = %self.fence.name(), "asked to stop");
            state.stop_by = Some(Instant::now() + self.grace.min(LONGEST_GRACE));
            self.changed.notify_waiters();
        }
    }

    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.state.lock().stop_by.is_some()
    }

    pub(super) async fn wait_until_asked_to_stop(&self) {
        loop {
            let changed = self.changed.notified();
            if self.is_asked_to_stop() {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn term(&self) -> Term {
        self.state.lock().term
    }

    /// When the holder must have stopped, or why it must stop now.
    pub(super) fn deadline(&self) -> Result<Instant, Ending> {
        let state = self.state();
        state.ending.clone().map_or(Ok(self.holders_deadline(&state)), Err)
    }

    /// When the lock may go to someone else unless it is renewed: a margin after the deadline.
    pub(super) fn release_at(&self) -> Instant {
        let term = self.term();
        self.deadline_of(term) + term.margin()
    }

    pub(super) fn extend(&self, term: Term) {
        let mut state = self.state();
        if state.ending.is_none() && term.deadline() > state.term.deadline() {
            state.term = term;
            state.failed_renewals = 0;
        }
    }

    /// Counts a failure, and tells how many came just before it.
    pub(super) fn renewal_failed(&self) -> u32 {
        meter::renewal_failed();
        let mut state = self.state.lock();
        state.failed_renewals += 1;
        state.failed_renewals - 1
    }

    /// Ends the hold, or tells what had ended it already.
    pub(super) fn end(&self, ending: Ending) -> Result<(), Ending> {
        let mut state = self.state();
        state.ending.clone().map_or(Ok(()), Err)?;
        self.record(&mut state, ending);
        Ok(())
    }

    /// Has its own timer, so that it fires even while a renewal hangs.
    pub(super) async fn wait_for_end(&self) -> Ending {
        loop {
            let holds = [self].into_iter().chain(self.depends_on());
            let ended = select_all(holds.map(|hold| Box::pin(hold.changed.notified())));
            match self.deadline() {
                Ok(deadline) => drop(timeout_at(deadline, ended).await),
                Err(ending) => return ending,
            }
        }
    }

    /// Gives this hold's entry at the backend, with the companion. Either release that or drop it,
    /// which releases it in the background.
    pub(super) fn begin_release(&self, client: &Arc<Client>) -> Entry {
        let attachment = self.state.lock().attachment.take();
        drop(attachment);
        let (ticket, companion) = (Arc::clone(&self.ticket), self.take_companion());
        let (lock, ttl) = ((self.fence.name().clone(), self.fence.mode()), self.term().ttl());
        let entry = Entry::new(Arc::clone(client), self.runtime.clone(), ticket, lock, ttl);
        entry.granted(companion.map(|it| it as _))
    }

    pub(super) fn error(&self, ending: &Ending) -> Error {
        let reason = match ending {
            Ending::Released => "was released",
            Ending::ShutDown => "was released by a shutdown",
            Ending::Expired => "ran out before it could be renewed",
            Ending::Gone => "is gone from the backend: it expired there or was revoked",
            Ending::MaxHold => "reached its maximum hold time",
            Ending::AskedToStop => "has ended, because its holder was asked to stop",
            Ending::Refused(refusal) => return refusal.clone(),
        };
        let (name, token) = (self.fence.name(), self.fence.token());
        Error::new(
            ErrorKind::LeaseLost,
            format!("the lease on {name:?} with token {token} {reason}"),
        )
    }
}
