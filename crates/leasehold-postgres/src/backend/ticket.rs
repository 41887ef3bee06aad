//! One acquisition in PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use leasehold::adapter::{Attempt, Member, Request, Term, Ticket, Turn, async_trait};
use leasehold::{Error, ErrorKind, Result, Token};
use tokio::time::{Instant, sleep};

use super::Shared;
use super::changes::{Change, Op, Outcome};
use super::renewals::{Renewed, Standing};
use super::waiters::{Awaited, Bell};

/// About as long as a commit takes.
const LOCKED_PAUSE: Duration = Duration::from_millis(2);

pub(super) struct PostgresTicket {
    shared: Arc<Shared>,
    request: Arc<Request>,
    /// There from the start, since news can overtake the answer to an acquire.
    bell: Arc<Bell>,
    /// The one that the last acquire told of, or 0.
    token: AtomicU64,
    is_asked_to_stop: AtomicBool,
}

impl PostgresTicket {
    pub(super) fn new(shared: Arc<Shared>, request: Request) -> Self {
        let (bell, (token, is_asked_to_stop)) =
            (shared.watcher.waiters().add(request.owner), Default::default());
        Self { shared, request: Arc::new(request), bell, token, is_asked_to_stop }
    }

    async fn change(&self, op: Op, timeout: Duration) -> Result<Outcome> {
        let (keyspace, name) = (self.request.keyspace.clone(), self.request.name.clone());
        self.shared.changes.make(Change { keyspace, name, op }, timeout).await
    }

    /// `None` if the entry is gone.
    async fn extend(&self, timeout: Duration) -> Result<Option<(Token, Term, Standing)>> {
        let mut deadline = None;
        loop {
            match self.shared.renewals.call(Arc::clone(&self.request), timeout).await? {
                Renewed::Entry { token, term, standing, is_asked_to_stop } => {
                    self.is_asked_to_stop.fetch_or(is_asked_to_stop, Relaxed);
                    return Ok(Some((token, term, standing)));
                }
                Renewed::Gone => return Ok(None),
                Renewed::Locked
                    if Instant::now() < *deadline.get_or_insert(Instant::now() + timeout) =>
                {
                    sleep(LOCKED_PAUSE).await;
                }
                Renewed::Locked => {
                    let message = "PostgreSQL: another transaction keeps the lease's row locked";
                    return Err(Error::new(ErrorKind::Unavailable, message));
                }
            }
        }
    }

    fn held(&self, token: Token, term: Term) -> Attempt {
        self.token.store(token.get(), Relaxed);
        self.shared.watcher.waiters().stop_watching(self.request.owner);
        Attempt::Held { token, term }
    }

    fn queued(&self, token: Token, term: Term, front: Option<Duration>) -> Attempt {
        self.token.store(token.get(), Relaxed);
        self.shared.watcher.watch(self.request.owner, Awaited::lock(&self.request), token, front);
        Attempt::Queued { term, recheck: None }
    }
}

#[async_trait]
impl Ticket for PostgresTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        // A waiter that only keeps its place must not queue behind new work.
        if self.queued_token().is_some() {
            match self.extend(timeout).await? {
                Some((token, term, Standing::Holds)) => return Ok(self.held(token, term)),
                Some((token, term, Standing::Waits)) => return Ok(self.queued(token, term, None)),
                Some((.., Standing::Due)) | None => {}
            }
        }
        Ok(match self.change(Op::Acquire(Arc::clone(&self.request)), timeout).await? {
            Outcome::Holds(token, term) => self.held(token, term),
            Outcome::Waits(token, term, front) => self.queued(token, term, Some(front)),
            _ => Attempt::Busy,
        })
    }

    async fn woken(&self) -> Option<Token> {
        self.bell.rung().await;
        self.queued_token().filter(|token| self.bell.has_granted(*token))
    }

    fn queued_token(&self) -> Option<Token> {
        Token::new(self.token.load(Relaxed)).ok()
    }

    /// Its standing does not matter: a crash can undo the release that let it in, and then nobody
    /// passes it either.
    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let own = |(token, ..): &(Token, _, _)| self.queued_token().is_none_or(|it| it == *token);
        Ok(self.extend(timeout).await?.filter(own).map(|(_, term, _)| term))
    }

    fn is_asked_to_stop(&self) -> bool {
        self.is_asked_to_stop.load(Relaxed)
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        self.shared.watcher.waiters().stop_watching(self.request.owner);
        Ok(matches!(self.change(Op::Release(self.request.owner), timeout).await?, Outcome::Done))
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        self.request.permits.map(|_| self as _)
    }
}

#[async_trait]
impl Member for PostgresTicket {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        let turn = self.shared.places.call(Arc::clone(&self.request), timeout).await?;
        match (turn, self.queued_token()) {
            (Turn::Wait { .. }, Some(token)) => {
                let permit = Awaited::permit(&self.request);
                self.shared.watcher.watch(self.request.owner, permit, token, None);
            }
            _ => self.shared.watcher.waiters().stop_watching(self.request.owner),
        }
        Ok(turn)
    }

    async fn called(&self) {
        self.bell.rung().await;
    }
}

impl Drop for PostgresTicket {
    fn drop(&mut self) {
        self.shared.watcher.waiters().remove(self.request.owner);
    }
}
