//! One acquisition in a SQLite file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use leasehold::adapter::{
    Attempt, Batcher, Member, Request, Term, Ticket, Turn, async_trait, in_own_task,
};
use leasehold::{Result, Token};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout_at;

use super::Shared;
use super::lease_file::EntriesLost;
use super::ops::{Op, Ops, Outcome};
use super::presence::Presence;

pub(super) struct SqliteTicket {
    shared: Arc<Shared>,
    request: Arc<Request>,
    /// The one that the last acquire told of.
    queued_token: AtomicU64,
    is_asked_to_stop: AtomicBool,
    /// For as long as it has an entry, with that entry's latest term.
    presence: Mutex<Option<(Arc<Presence>, Term)>>,
    /// Its receivers learn when the ticket is dropped.
    alive: watch::Sender<()>,
}

impl SqliteTicket {
    pub(super) fn new(shared: Arc<Shared>, request: Request) -> Self {
        let (queued_token, is_asked_to_stop, presence, alive) = Default::default();
        Self { shared, request: Arc::new(request), queued_token, is_asked_to_stop, presence, alive }
    }

    async fn send(&self, batcher: &Batcher<Ops>, op: Op, timeout: Duration) -> Result<Outcome> {
        let (outcome, presence) = batcher.call((op, Arc::clone(&self.request)), timeout).await?;
        *self.presence.lock() = outcome.term().map(|term| (presence, term));
        Ok(outcome)
    }

    /// Keeps newcomers out while a holder that has lost its entry stops: until it drops its guard,
    /// or until its lease would have ended.
    fn linger(&self) {
        let Some((presence, term)) = self.presence.lock().take() else { return };
        let mut alive = self.alive.subscribe();
        tokio::spawn(async move {
            let _ = timeout_at(term.deadline(), alive.changed()).await;
            drop(presence);
        });
    }
}

#[async_trait]
impl Ticket for SqliteTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        let has_place = self.queued_token().is_some();
        let batcher = if has_place { &self.shared.renewals } else { &self.shared.ops };
        match self.send(batcher, Op::Acquire, timeout).await {
            Ok(Outcome::Holds(token, term)) => {
                self.queued_token.store(token.get(), Ordering::Relaxed);
                Ok(Attempt::Held { token, term })
            }
            Ok(Outcome::Waits(token, term)) => {
                self.queued_token.store(token.get(), Ordering::Relaxed);
                Ok(Attempt::Queued { term, recheck: None })
            }
            Ok(_) => Ok(Attempt::Busy),
            Err(error) => {
                self.presence.lock().take_if(|_| EntriesLost::caused(&error));
                Err(error)
            }
        }
    }

    async fn woken(&self) -> Option<Token> {
        self.shared.poller.turn_of(self.request.owner).await;
        None
    }

    fn queued_token(&self) -> Option<Token> {
        Token::new(self.queued_token.load(Ordering::Relaxed)).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        match self.send(&self.shared.renewals, Op::Renew, timeout).await {
            Ok(Outcome::Holds(_, term)) => Ok(Some(term)),
            Ok(Outcome::HoldsAndIsAskedToStop(term)) => {
                self.is_asked_to_stop.store(true, Ordering::Relaxed);
                Ok(Some(term))
            }
            Ok(_) => Ok(None),
            Err(error) if EntriesLost::caused(&error) => {
                tracing::warn!(name = %self.request.name, %error, "a lease is lost");
                self.linger();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn is_asked_to_stop(&self) -> bool {
        self.is_asked_to_stop.load(Ordering::Relaxed)
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        // Its holder has stopped, even if the release fails.
        let _presence = self.presence.lock().take();
        match self.send(&self.shared.ops, Op::Release, timeout).await {
            Ok(outcome) => {
                self.shared.poller.poll_now();
                Ok(matches!(outcome, Outcome::Released))
            }
            Err(error) if EntriesLost::caused(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        self.request.permits.map(|_| self as _)
    }
}

#[async_trait]
impl Member for SqliteTicket {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        let (queues, request) = (Arc::clone(&self.shared.queues), Arc::clone(&self.request));
        in_own_task(async move { queues.turn(&request, timeout).await }).await
    }

    async fn called(&self) {
        let token = self.queued_token.load(Ordering::Relaxed);
        self.shared.poller.call_of(&self.request, token).await;
    }
}
