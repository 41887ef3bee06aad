//! A release that goes on in the background.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{self, Instant};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::client::Client;
use super::departures::{Departure, Listing};
use crate::contract::backend::{Attempt, Request, Ticket};
use crate::error::Result;
use crate::fence::Mode;
use crate::name::Name;
use crate::retry::Retry;

/// After this long a cleanup leaves the entry to expire.
const MAX_CLEANUP: Duration = Duration::from_secs(60);

pub(super) struct Cleanup {
    client: Arc<Client>,
    ticket: Arc<dyn Ticket>,
    ttl: Duration,
    /// Awaited first: a release that overtook it would remove nothing.
    pub(super) acquiring: Option<BoxFuture<'static, Result<Attempt>>>,
    /// Dropped once the release has been tried, and before it counts as over.
    pub(super) companion: Option<Box<dyn Send + Sync>>,
    listing: Option<Listing<Self>>,
    /// Keeps a flush waiting.
    _counted: TaskTrackerToken,
}

impl Cleanup {
    pub(super) fn new(client: Arc<Client>, ticket: Arc<dyn Ticket>, ttl: Duration) -> Self {
        let _counted = client.cleanups.token();
        Self { client, ticket, ttl, acquiring: None, companion: None, listing: None, _counted }
    }

    pub(super) fn spawn(self, runtime: &Handle) -> JoinHandle<()> {
        runtime.spawn(self.run())
    }

    /// Until the task begins, a request for `name` may take along the release of what `was_granted`.
    pub(super) fn spawn_listed(
        mut self,
        runtime: &Handle,
        (name, mode): (Name, Mode),
        was_granted: bool,
    ) -> JoinHandle<()> {
        let unsent = Arc::new(Mutex::new(None));
        let mut place = unsent.lock();
        let offered = if was_granted { Arc::downgrade(&unsent) } else { Weak::new() };
        self.listing = Some(self.client.departures.list(name, mode, offered));
        *place = Some(self);
        drop(place);
        runtime.spawn(async move {
            let cleanup = unsent.lock().take();
            if let Some(cleanup) = cleanup {
                cleanup.run().await;
            }
        })
    }

    /// Takes over the release of `earlier`, with a ticket for `request` that sends it.
    pub(super) fn take_along(
        earlier: &Departure<Self>,
        request: &Request,
    ) -> Option<(Self, Arc<dyn Ticket>)> {
        let both_write = earlier.is_writer() && request.mode == Mode::Writer;
        let unsent = earlier.unsent.upgrade().filter(|_| both_write)?;
        let mut unsent = unsent.lock();
        let ticket = Arc::clone(&unsent.as_ref()?.ticket).followed_by(request)?;
        unsent.take().zip(Some(ticket))
    }

    async fn run(mut self) {
        let Self { client, ticket, ttl, acquiring, companion, .. } = &mut self;
        if let Some(acquiring) = acquiring.take() {
            let _ = time::timeout(client.timeout, acquiring).await;
        }
        let mut retry = Retry::new(MAX_CLEANUP.min(*ttl).max(client.timeout))
            .attempts_within(client.attempt_timeout(*ttl));
        let error = loop {
            let released = retry.attempt(|timeout| ticket.release(timeout)).await;
            companion.take();
            let Err(error) = released else { return };
            if let Err(error) = retry.pause(error).await {
                break error;
            }
        };
        tracing::warn!(%error, "could not release a lock; its lease will expire");
        let mut until = client.unreleased_until.lock();
        *until = (*until).max(Some(Instant::now() + *ttl));
    }
}
