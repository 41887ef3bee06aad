//! Taking one plain lease: joining its queue, and waiting there for the grant.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::Instrument;

use super::cleanup::Cleanup;
use super::client::Client;
use super::departures::{Departure, all_over};
use super::entry::{Entry, LEAVE_WITHIN};
use super::guard::Guard;
use super::hold::{Hold, Terms};
use super::renewer::Renewers;
use super::waiter::Waiter;
use crate::contract::backend::{Attempt, Request};
use crate::contract::timing::Term;
use crate::error::{Error, ErrorKind, Result};
use crate::fence::{Fence, Mode, Owner, Token};
use crate::name::Name;

/// How often a grant may arrive too late to be used before the server counts as too slow.
const MAX_LATE_GRANTS: u32 = 5;

/// How a lease is to be held. The values have been checked.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) mode: Mode,
    pub(crate) ttl: Duration,
    pub(crate) max_hold: Option<Duration>,
    /// How long the lease goes on after its holder was asked to stop.
    pub(crate) grace: Duration,
    pub(crate) label: Arc<str>,
    /// Whether it counts in the metrics. Those that users do not see do not.
    pub(crate) is_metered: bool,
    /// See [`Request::permits`].
    pub(crate) permits: Option<u32>,
    /// The lease gets an owner that is [kin](Owner::is_kin) to this one.
    pub(crate) kin: Option<Owner>,
}

/// Takes one client's leases, and has them renewed.
pub(crate) struct Leases {
    pub(crate) client: Arc<Client>,
    renewers: Renewers,
}

impl Leases {
    pub(crate) fn new(client: Client) -> Self {
        Self { client: Arc::new(client), renewers: Renewers::default() }
    }

    /// Tries once even if `waiter` is overdue. It is not `Busy` because of this client's own releases.
    pub(crate) async fn acquire(
        &self,
        name: &Name,
        settings: &Settings,
        waiter: &Waiter,
    ) -> Result<Guard> {
        if waiter.deadline.is_some() && settings.mode == Mode::Writer && name.part().is_none() {
            // A permit's membership is in the way too, and is released only after its slot.
            self.await_departures(name, &self.client.departures.of_parts(name)).await?;
        }
        let mut earlier = self.client.departures.in_the_way(name, settings.mode);
        loop {
            match self.enter(name, settings, waiter, &mut earlier).await {
                Err(error) if error.kind() == ErrorKind::Busy && !earlier.is_empty() => {
                    self.await_departures(name, &std::mem::take(&mut earlier)).await?;
                }
                entered => return entered,
            }
        }
    }

    /// Whether a release of `name`, or of a part of it, goes on in the background.
    pub(crate) fn is_releasing(&self, name: &Name) -> bool {
        !self.client.departures.of_name_and_parts(name).is_empty()
    }

    /// Waits for those that go on now.
    pub(crate) async fn await_own_releases(&self, name: &Name) -> Result<()> {
        self.await_departures(name, &self.client.departures.of_name_and_parts(name)).await
    }

    async fn await_departures(&self, name: &Name, earlier: &[Departure<Cleanup>]) -> Result<()> {
        timeout(self.client.timeout, all_over(earlier)).await.map_err(|_| {
            let message =
                format!("the backend has not confirmed this client's release of {name:?}");
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// Clears `earlier` if those releases are over before it asks.
    async fn enter(
        &self,
        name: &Name,
        settings: &Settings,
        waiter: &Waiter,
        earlier: &mut Vec<Departure<Cleanup>>,
    ) -> Result<Guard> {
        let (client, owner) =
            (&self.client, settings.kin.map_or_else(Owner::dated, Owner::new_kin));
        let Settings { mode, ttl, max_hold, grace, is_metered, permits, .. } = *settings;
        let request = Request {
            keyspace: client.keyspace.clone(),
            name: name.clone(),
            mode,
            owner,
            ttl,
            label: Arc::clone(&settings.label),
            queue: !waiter.is_overdue(),
            permits,
        };
        let runtime = Handle::try_current()
            .map(|callers| client.runtime_for(callers))
            .map_err(|_| Error::invalid("leasehold needs a tokio runtime: call it inside one"))?;
        let span = tracing::info_span!("leasehold.acquire", %name, token = tracing::field::Empty);
        let along = match earlier.as_slice() {
            [only] => Cleanup::take_along(only, &request),
            _ => None,
        };
        let (predecessor, ticket) = along.unzip();
        if ticket.is_none()
            && !earlier.is_empty()
            && timeout(LEAVE_WITHIN, all_over(earlier)).await.is_ok()
        {
            earlier.clear();
        }
        let ticket = ticket.unwrap_or_else(|| client.backend.ticket(request));
        let lock = (name.clone(), mode);
        let mut entry =
            Entry::new(Arc::clone(client), runtime.clone(), Arc::clone(&ticket), lock, ttl)
                .following(predecessor);

        let Some((token, term)) =
            await_grant(&mut entry, name, waiter).instrument(span.clone()).await?
        else {
            if let Some(leaving) = entry.release_in_background() {
                let _ = timeout(LEAVE_WITHIN, leaving).await;
            }
            return Err(busy(name));
        };
        span.record("token", token.get());
        let fence =
            Fence::new(client.keyspace.namespace().clone(), name.clone(), mode, token, owner);
        let renewer = self.renewers.on(&runtime, client);
        let hold = Hold::new(fence, ticket, runtime, term, Terms { max_hold, grace, is_metered });
        let guard = Guard::new(renewer, hold);
        // A shutdown that has looked at the renewers already has missed this guard.
        let guard = client.check_open().map(|()| guard);
        entry.hand_over();
        guard
    }

    /// Refuses new leases, ends those that are held, and releases them in the background.
    pub(crate) fn shut_down(&self) {
        self.client.closing.cancel();
        self.renewers.shut_down();
    }
}

pub(crate) fn busy(name: &Name) -> Error {
    Error::new(ErrorKind::Busy, format!("{name:?} is held by someone else"))
}

/// Keeps `entry` in the queue until it holds the lock with most of a lease left, or the wait ends.
async fn await_grant(
    entry: &mut Entry,
    name: &Name,
    waiter: &Waiter,
) -> Result<Option<(Token, Term)>> {
    let mut late_grants = 0;
    while late_grants < MAX_LATE_GRANTS {
        let attempt = match entry.acquire().await {
            Ok(attempt) => attempt,
            Err(error) => Box::pin(ask_through_outage(entry, name, waiter, error)).await?,
        };
        let (token, term) = match attempt {
            Attempt::Held { token, term } => (token, term),
            Attempt::Queued { term, recheck } if !waiter.is_overdue() => {
                waiter.note_waiting();
                let recheck = recheck.and_then(|recheck| Instant::now().checked_add(recheck));
                let until = [recheck, waiter.deadline]
                    .into_iter()
                    .flatten()
                    .fold(term.renew_at(), Ord::min);
                match timeout_at(until, entry.woken()).await {
                    Ok(Some(token)) => (token, term),
                    Err(_) if waiter.is_overdue() => return Ok(None),
                    _ => continue,
                }
            }
            Attempt::Queued { .. } | Attempt::Busy => return Ok(None),
        };
        if term.is_fresh(Instant::now()) {
            return Ok(Some((token, term)));
        }
        late_grants += 1;
    }
    let message = "the backend needs more than half of the TTL to answer: raise the TTL";
    Err(Error::new(ErrorKind::Unavailable, message).without_retry())
}

/// With the same entry, which keeps its place if the outage is shorter than its lease.
async fn ask_through_outage(
    entry: &mut Entry,
    name: &Name,
    waiter: &Waiter,
    mut error: Error,
) -> Result<Attempt> {
    loop {
        waiter.ride_out(name, &error).await?;
        let answer = match waiter.deadline {
            Some(deadline) => timeout_at(deadline, entry.acquire()).await.map_err(|_| error)?,
            None => entry.acquire().await,
        };
        match answer {
            Ok(attempt) => return Ok(attempt),
            Err(next) => error = next,
        }
    }
}
