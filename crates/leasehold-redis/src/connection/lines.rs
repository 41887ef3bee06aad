//! The two connections to a server that requests share, and how they are replaced.
//!
//! A connection that has gone silent is given up only for a new one that works, since the server may
//! only have stalled, and may refuse newcomers. Until then, either stands in for the other.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use leasehold::adapter::{in_own_task, wait_in_line};
use leasehold::{Error, Result};
use parking_lot::Mutex;
use redis::{Pipeline, Value};
use tokio::sync::watch;
use tokio::time::{self, Instant};

use super::crowd::Crowd;
use super::dialer::Dialer;
use super::errors::{no_connection, no_reply, transport_error};
use super::wire::Wire;

/// Opening goes on this long after its caller has given up, so that a slow link gets through.
const OPEN_WITHIN: Duration = Duration::from_secs(5);
/// How often a refused connection is tried again while the other stands in for it.
const REOPEN_EVERY: Duration = Duration::from_secs(1);
/// Below the least `timeout` after which Redis closes an idle connection.
const IDLE_AFTER: Duration = Duration::from_millis(500);

/// When the latest timeout began, on any connection of a client. What silences one, such as a load
/// balancer, usually silences all, and finding that out one by one would outlast a request.
#[derive(Clone, Default)]
pub(super) struct Silence(Arc<Mutex<Option<Instant>>>);

pub(super) struct Line {
    connection: Wire,
    replies: AtomicU64,
    heard_at: Mutex<Instant>,
}

impl Line {
    fn note_reply(&self) {
        *self.heard_at.lock() = Instant::now();
        self.replies.fetch_add(1, Ordering::Relaxed);
    }
}

/// Its receivers are told only how an opening has ended.
type Kept = watch::Sender<State>;

#[derive(Default)]
struct State {
    line: Option<Arc<Line>>,
    /// Until then callers wait for the opening that is under way, and start no other.
    opening_until: Option<Instant>,
    /// When and why the last opening failed, unless one has succeeded since.
    failure: Option<(Instant, Error)>,
}

#[derive(Clone)]
pub(super) struct Lines {
    dialer: Arc<Dialer>,
    silence: Silence,
    /// Only if the connections are the application's.
    crowd: Option<Crowd>,
    commands: Kept,
    renewals: Kept,
}

impl Lines {
    pub(super) fn new(dialer: Arc<Dialer>, silence: Silence, crowd: Option<Crowd>) -> Self {
        Self { dialer, silence, crowd, commands: Kept::default(), renewals: Kept::default() }
    }

    /// Sends no request of the caller's, so its errors leave no doubt.
    pub(super) async fn get(&self, for_renewals: bool, timeout: Duration) -> Result<Arc<Line>> {
        let (own, other) = match for_renewals {
            true => (&self.renewals, &self.commands),
            false => (&self.commands, &self.renewals),
        };
        if let Some(line) = self.trusted(own) {
            return Ok(line);
        }
        let failed_at = own.borrow().failure.as_ref().map(|(at, _)| *at);
        if let Some((failed_at, stand_in)) = failed_at.zip(self.trusted(other)) {
            if failed_at.elapsed() > REOPEN_EVERY {
                self.start_opening(own, timeout);
            }
            return Ok(stand_in);
        }
        Box::pin(self.new_or_old(own, timeout)).await
    }

    async fn new_or_old(&self, own: &Kept, timeout: Duration) -> Result<Arc<Line>> {
        let new = self.open(own, timeout).shared();
        let old = async {
            match time::timeout(timeout / 3, new.clone()).await {
                Ok(Ok(line)) => Ok(line),
                _ => self.any_that_answers().await.ok_or(()),
            }
        };
        let either = select_ok([new.clone().map(|new| new.map_err(drop)).boxed(), old.boxed()]);
        if let Ok(Ok((line, _))) = time::timeout(timeout, either).await {
            return Ok(line);
        }
        // A request's last attempt can be too short to hear the server's reason again.
        let earlier = own.borrow().failure.clone().filter(|(at, _)| at.elapsed() < OPEN_WITHIN);
        let earlier = earlier.filter(|(_, error)| error.is_transient());
        new.peek().cloned().unwrap_or_else(|| {
            Err(earlier.map_or_else(|| no_connection(&self.dialer.address), |(_, error)| error))
        })
    }

    async fn open(&self, kept: &Kept, timeout: Duration) -> Result<Arc<Line>> {
        let mut ending = kept.subscribe();
        if let Some(line) = self.trusted(kept) {
            return Ok(line);
        }
        self.start_opening(kept, timeout);
        let _ = ending.changed().await;
        let state = kept.borrow();
        match &state.failure {
            Some((_, error)) => Err(error.clone()),
            None => state.line.clone().ok_or_else(|| no_connection(&self.dialer.address)),
        }
    }

    /// In a task of its own, since a caller may stop polling while others wait.
    fn start_opening(&self, kept: &Kept, timeout: Duration) {
        let (now, mut is_ours) = (Instant::now(), false);
        let until = Some(now + timeout);
        kept.send_if_modified(|state| {
            is_ours = state.opening_until.is_none_or(|until| until <= now);
            state.opening_until = if is_ours { until } else { state.opening_until };
            false
        });
        if !is_ours {
            return;
        }
        let (this, kept) = (self.clone(), kept.clone());
        tokio::spawn(async move {
            let opened = time::timeout(timeout.max(OPEN_WITHIN), this.dialer.open(timeout)).await;
            let opened = opened.unwrap_or_else(|_| Err(no_connection(&this.dialer.address)));
            kept.send_if_modified(|state| {
                match opened {
                    // A later opening has ended already, or will tell its own result.
                    _ if state.opening_until.is_none() && state.failure.is_none() => return false,
                    Err(_) if state.opening_until != until => return false,
                    Err(error) => state.failure = Some((Instant::now(), error)),
                    Ok(connection) => {
                        let (replies, heard_at) = (AtomicU64::new(0), Mutex::new(Instant::now()));
                        state.line = Some(Arc::new(Line { connection, replies, heard_at }));
                        state.failure = None;
                    }
                }
                state.opening_until = None;
                true
            });
        });
    }

    /// The connection, unless it is closed or has not been heard since the latest timeout began.
    fn trusted(&self, kept: &Kept) -> Option<Arc<Line>> {
        let line = kept.borrow().line.clone()?;
        let heard_at = *line.heard_at.lock();
        if heard_at.elapsed() > IDLE_AFTER && self.is_closed(&line) {
            self.remove(&line);
            return None;
        }
        (Some(heard_at) > *self.silence.0.lock()).then_some(line)
    }

    /// A request that fails on a connection closed long ago would be in doubt for no reason. The
    /// driver tells only by failing a request at once; one that is dropped unanswered it leaves out.
    fn is_closed(&self, line: &Line) -> bool {
        let (mut connection, ping) = (line.connection.clone(), self.dialer.ping());
        matches!(connection.ask(&ping).now_or_never(), Some(Err(_)))
    }

    /// An open connection that has just answered a ping. The caller sets the time limit.
    pub(super) async fn any_that_answers(&self) -> Option<Arc<Line>> {
        let lines = [&self.commands, &self.renewals].map(|kept| kept.borrow().line.clone());
        let pings = Vec::from_iter(lines.into_iter().flatten().map(|line| {
            async move {
                let (mut connection, ping) = (line.connection.clone(), self.dialer.ping());
                // A whole crowd may ping at once, and then stop polling.
                let reply = in_own_task(async move { Ok(connection.ask(&ping).await) }).await;
                reply.map_err(drop)?.map_err(|_| self.remove(&line))?;
                line.note_reply();
                Ok::<_, ()>(line)
            }
            .boxed()
        }));
        if pings.is_empty() {
            return None;
        }
        select_ok(pings).await.ok().map(|(line, _)| line)
    }

    /// Replies come in order. So while others get theirs, this request is only waiting behind them,
    /// as it may for long if their values are large.
    pub(super) async fn exchange(
        &self,
        line: &Arc<Line>,
        slot: Option<u16>,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let (mut connection, mut seen) =
            (line.connection.clone(), line.replies.load(Ordering::Relaxed));
        let is_moving = || {
            let replies = line.replies.load(Ordering::Relaxed);
            std::mem::replace(&mut seen, replies) != replies
        };
        let request = async {
            match &self.crowd {
                Some(crowd) => crowd.send(connection, slot, pipeline, timeout).await,
                None => Ok(connection.send(slot, pipeline).await),
            }
        };
        let Some(replies) = wait_in_line(request, timeout, is_moving).await else {
            let began = Instant::now().checked_sub(timeout).max(Some(*line.heard_at.lock()));
            let mut silence = self.silence.0.lock();
            *silence = began.max(*silence);
            return Err(no_reply(&self.dialer.address));
        };
        let replies = replies?.map_err(|error| {
            self.remove(line);
            transport_error(&self.dialer.address, error)
        })?;
        line.note_reply();
        replies
    }

    fn remove(&self, line: &Arc<Line>) {
        self.remove_if(|kept| Arc::ptr_eq(kept, line));
    }

    pub(super) fn clear(&self) {
        self.remove_if(|_| true);
    }

    fn remove_if(&self, condition: impl Fn(&Arc<Line>) -> bool) {
        for kept in [&self.commands, &self.renewals] {
            kept.send_if_modified(|state| {
                state.line.take_if(|line| condition(line));
                false
            });
        }
    }
}
