//! The connections for the store's own statements.
//!
//! The driver's pool will not do for these. It pings a returned connection without a limit, and opens
//! another meanwhile. When the server refuses one, it neither says why nor uses those that are open.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use leasehold::adapter::wait_in_line;
use leasehold::{Error, Result};
use parking_lot::Mutex;
use sqlx::{Connection, PgConnection};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{self, Instant};

use crate::connector::{Connector, TRUSTED_IDLE, answers};
use crate::lending::has_risen;

/// The first requests that find every connection in use wait this long before they have another opened,
/// so that a process which seldom does two things at once makes do with one.
const PATIENCE: Duration = Duration::from_millis(200);
const PATIENT_REQUESTS: u64 = 2;
/// After this long idle, all connections but one are closed.
const SPARE_IDLE: Duration = Duration::from_secs(2);
/// After a refusal, the open connections must do for this long. The pause doubles with each further try,
/// since a full server starts a process for every login that it refuses.
const REFUSAL_PAUSE: Duration = Duration::from_millis(500);
const MAX_REFUSAL_PAUSE: Duration = Duration::from_secs(4);
/// For a connection whose request was dropped, and for one that is closed.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Sessions {
    connector: Arc<Connector>,
    /// The one that was used last is at the back, and is used next, so that spare ones stay idle.
    idle: Mutex<VecDeque<Session>>,
    /// A permit for each idle one, so that requests get them in order.
    ready: Semaphore,
    /// A permit for each one that may be open, or being opened.
    places: Arc<Semaphore>,
    /// Each open one has a clone.
    open: Arc<()>,
    answers: AtomicU64,
    /// Requests that found every connection in use, since one was last closed as spare.
    waits: AtomicU64,
    /// From a refusal until a login succeeds: when the next may be tried, and the pause before it.
    next_try: Mutex<Option<(Instant, Duration)>>,
    is_tidying: Arc<AtomicBool>,
}

pub(crate) struct Session {
    pub(crate) connection: PgConnection,
    /// Whether a statement has succeeded on it.
    pub(crate) is_proven: bool,
    pub(crate) is_relayed: bool,
    /// While a request of several messages is under way. If that fails, the connection is closed.
    pub(crate) is_in_transaction: bool,
    is_doubted: bool,
    login_time: Duration,
    opened_at: Instant,
    used_at: Instant,
    _counted: (OwnedSemaphorePermit, Arc<()>),
}

impl Sessions {
    pub(crate) fn new(connector: Arc<Connector>, limit: u16) -> Arc<Self> {
        Arc::new(Self {
            connector,
            idle: Mutex::default(),
            ready: Semaphore::new(0),
            places: Arc::new(Semaphore::new(limit.into())),
            open: Arc::default(),
            answers: AtomicU64::new(0),
            waits: AtomicU64::new(0),
            next_try: Mutex::default(),
            is_tidying: Arc::default(),
        })
    }

    /// Waits for `timeout`, and for longer while other requests get answers.
    pub(crate) async fn take(self: &Arc<Self>, timeout: Duration) -> Result<Lent<'_>> {
        loop {
            let mut session = match self.try_take() {
                Some(session) => session,
                None => Box::pin(self.wait(timeout)).await?,
            };
            if self.connector.must_relay() && !session.is_relayed {
                close(session);
                continue;
            }
            if session.is_doubted || session.used_at.elapsed() >= TRUSTED_IDLE {
                let limit = session.login_time.max(timeout / 2).min(timeout);
                match time::timeout(limit, session.connection.ping()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(_)) => continue,
                    // Whatever has forgotten this one has forgotten those that were idle for longer.
                    Err(_) => {
                        self.drop_idle();
                        continue;
                    }
                }
            }
            return Ok(Lent { sessions: self, session: Some(session) });
        }
    }

    /// Has each idle one tested before its next use.
    pub(crate) fn doubt_idle(&self) {
        self.idle.lock().iter_mut().for_each(|session| session.is_doubted = true);
    }

    pub(crate) fn drop_idle(&self) {
        while self.try_take().is_some() {}
    }

    fn try_take(&self) -> Option<Session> {
        self.ready.try_acquire().ok()?.forget();
        self.idle.lock().pop_back()
    }

    async fn wait(self: &Arc<Self>, timeout: Duration) -> Result<Session> {
        let mut refusal = None;
        let ready = async {
            tokio::select! {
                biased;
                Ok(permit) = self.ready.acquire() => permit.forget(),
                error = self.keep_opening(timeout, &mut refusal) => return Some(Err(error)),
            }
            self.idle.lock().pop_back().map(Ok)
        };
        let mut seen = self.answers.load(Relaxed);
        let is_moving = || has_risen(&self.answers, &mut seen);
        let taken = wait_in_line(ready, timeout, is_moving).await.flatten();
        taken.unwrap_or_else(|| Err(refusal.unwrap_or_else(|| self.no_answer())))
    }

    /// Ends when a connection is refused, and there is no open one to wait for.
    async fn keep_opening(
        self: &Arc<Self>,
        timeout: Duration,
        refusal: &mut Option<Error>,
    ) -> Error {
        if self.count() > 0 && self.waits.fetch_add(1, Relaxed) < PATIENT_REQUESTS {
            time::sleep(PATIENCE.min(timeout / 4)).await;
        }
        loop {
            while !self.may_try_login() {
                time::sleep(REFUSAL_PAUSE / 5).await;
            }
            let Ok(place) = Arc::clone(&self.places).acquire_owned().await else {
                return self.no_answer();
            };
            // In a task, since this request may get another connection first, or give up.
            match tokio::spawn(Arc::clone(self).open_one(place, timeout)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) if self.count() > 0 => *refusal = Some(error),
                Ok(Err(error)) => return error,
                Err(_) => return self.no_answer(),
            }
        }
    }

    /// After a refusal, lets one of the waiting requests try.
    fn may_try_login(&self) -> bool {
        let mut next_try = self.next_try.lock();
        let Some((at, pause)) = next_try.as_mut().filter(|_| self.count() > 0) else { return true };
        let is_due = *at <= Instant::now();
        if is_due {
            *pause = (*pause * 2).min(MAX_REFUSAL_PAUSE);
            *at = Instant::now() + *pause;
        }
        is_due
    }

    async fn open_one(
        self: Arc<Self>,
        place: OwnedSemaphorePermit,
        timeout: Duration,
    ) -> Result<()> {
        let (started, mut place) = (Instant::now(), Some(place));
        let route = self.connector.route().filter(|route| !route.needs_relay());
        // A login takes several round trips, so it has longer than a request. It may be silent,
        // though, and must not keep others from being opened.
        let limit = route.and_then(|route| route.connect_timeout).unwrap_or(timeout * 3);
        let give_up = async {
            time::sleep(timeout).await;
            place = None;
            std::future::pending().await
        };
        let opened = tokio::select! {
            biased;
            opened = time::timeout(limit, self.connector.open(timeout)) => opened,
            never = give_up => never,
        };
        let (connection, is_relayed) = opened.map_err(|_| self.no_answer())?.inspect_err(|_| {
            self.next_try.lock().get_or_insert((Instant::now() + REFUSAL_PAUSE, REFUSAL_PAUSE));
        })?;
        self.next_try.lock().take();
        if let Some(place) = place.or_else(|| Arc::clone(&self.places).try_acquire_owned().ok()) {
            self.put(Session {
                connection,
                is_proven: false,
                is_relayed,
                is_in_transaction: false,
                is_doubted: false,
                login_time: started.elapsed(),
                opened_at: started,
                used_at: started,
                _counted: (place, Arc::clone(&self.open)),
            });
        }
        Ok(())
    }

    fn put(self: &Arc<Self>, session: Session) {
        if session.is_in_transaction {
            return close(session);
        }
        let lifetime = self.connector.pool_options().get_max_lifetime();
        // The server may have no room for a successor, so the only one stays.
        if lifetime.is_some_and(|limit| session.opened_at.elapsed() > limit) && self.count() > 1 {
            return close(session);
        }
        self.idle.lock().push_back(Session {
            is_doubted: false,
            used_at: Instant::now(),
            ..session
        });
        self.ready.add_permits(1);
        if !self.is_tidying.swap(true, Relaxed) {
            tokio::spawn(tidy(Arc::downgrade(self), ClearOnDrop(Arc::clone(&self.is_tidying))));
        }
    }

    /// Closes the one that has been idle longest, if it is due.
    fn close_one_if_due(&self) -> bool {
        let last_idle = self.connector.pool_options().get_idle_timeout();
        let limit = if self.count() > 1 { Some(SPARE_IDLE) } else { last_idle };
        let mut idle = self.idle.lock();
        let is_due =
            idle.front().zip(limit).is_some_and(|(it, limit)| it.used_at.elapsed() >= limit);
        let permit = is_due.then(|| self.ready.try_acquire().ok()).flatten();
        permit.map(|permit| permit.forget()).and_then(|()| idle.pop_front()).map(close).is_some()
    }

    fn count(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }

    fn no_answer(&self) -> Error {
        self.connector.unavailable("it does not answer")
    }
}

/// Runs while any connection is open.
async fn tidy(sessions: Weak<Sessions>, _is_tidying: ClearOnDrop) {
    loop {
        time::sleep(SPARE_IDLE / 2).await;
        let Some(sessions) = sessions.upgrade().filter(|it| it.count() > 0) else { return };
        while sessions.close_one_if_due() {
            sessions.waits.store(0, Relaxed);
        }
    }
}

/// Clears the flag when its task ends, also with its runtime.
struct ClearOnDrop(Arc<AtomicBool>);

impl Drop for ClearOnDrop {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

/// With a goodbye, so that the server logs no complaint.
fn close(Session { connection, .. }: Session) {
    tokio::spawn(time::timeout(CLEANUP_TIMEOUT, connection.close()));
}

/// A connection in use.
pub(crate) struct Lent<'a> {
    sessions: &'a Arc<Sessions>,
    session: Option<Session>,
}

impl Lent<'_> {
    pub(crate) fn session(&mut self) -> Result<&mut Session> {
        self.session.as_mut().ok_or_else(|| self.sessions.no_answer())
    }

    /// After the server's answer.
    pub(crate) fn give_back(mut self) {
        self.sessions.answers.fetch_add(1, Relaxed);
        self.session.take().into_iter().for_each(|session| self.sessions.put(session));
    }

    pub(crate) fn discard(mut self) {
        self.session = None;
    }
}

impl Drop for Lent<'_> {
    /// Its request was dropped, and the answer is still to come.
    fn drop(&mut self) {
        let (Some(mut session), Ok(runtime)) = (self.session.take(), Handle::try_current()) else {
            return;
        };
        if session.is_in_transaction {
            return;
        }
        let sessions = Arc::clone(self.sessions);
        runtime.spawn(async move {
            if answers(&mut session.connection, CLEANUP_TIMEOUT).await {
                sessions.put(session);
            }
        });
    }
}
