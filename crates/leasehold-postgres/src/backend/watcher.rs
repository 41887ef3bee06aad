//! One task that wakes all of a backend's waiters.
//!
//! It listens for grants. It also polls, with one query for all: nobody announces an expiry, a
//! connection can go silent, and behind a pooler of transactions no notification comes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use leasehold::{Owner, Result, Token};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::waiters::{Awaited, Waiters};
use crate::database::Database;
use crate::literal::{numbers, texts};
use crate::news;

/// Without notifications, the pause doubles from the first to the second while nothing happens.
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_WHILE_LISTENING: Duration = Duration::from_millis(750);
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// So that a lock which is often contended does not take a login each time.
const LINGER: Duration = Duration::from_secs(10);
const PAUSE_AFTER_BREAK: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(super) struct Watcher {
    lookout: Arc<Lookout>,
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

struct Lookout {
    database: Arc<Database>,
    waiters: Arc<Waiters>,
    next_poll: watch::Sender<Instant>,
    pause: Mutex<Duration>,
    is_listening: AtomicBool,
    /// The task clears it, under this lock, when it has found no waiter and ends.
    is_on_duty: Mutex<bool>,
}

impl Watcher {
    pub(super) fn new(database: &Arc<Database>) -> Self {
        let lookout = Lookout {
            database: Arc::clone(database),
            waiters: Arc::new(Waiters::new()),
            next_poll: watch::Sender::new(Instant::now()),
            pause: Mutex::new(MIN_PAUSE),
            is_listening: AtomicBool::new(false),
            is_on_duty: Mutex::new(false),
        };
        Self { lookout: Arc::new(lookout), task: Mutex::default() }
    }

    pub(super) fn waiters(&self) -> &Arc<Waiters> {
        &self.lookout.waiters
    }

    /// `front` is what is left of the first holder's lease, if `owner` has only just joined.
    pub(super) fn watch(&self, owner: Owner, it: Awaited, token: Token, front: Option<Duration>) {
        let lookout = &self.lookout;
        let is_new = front.is_some() || it.permits.is_some();
        lookout.waiters.watch(owner, it, token);
        if is_new && !lookout.is_listening.load(Relaxed) {
            *lookout.pause.lock() = MIN_PAUSE;
            lookout.poll_within(MIN_PAUSE);
        }
        front.inspect(|front| lookout.poll_within(*front));
        let (mut task, mut is_on_duty) = (self.task.lock(), lookout.is_on_duty.lock());
        // It also ends with its runtime.
        if !*is_on_duty || task.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
            *is_on_duty = true;
            *task = Some(AbortOnDropHandle::new(tokio::spawn(Arc::clone(lookout).run())));
        }
    }
}

impl Lookout {
    async fn run(self: Arc<Self>) {
        self.is_listening.store(false, Relaxed);
        tokio::select! {
            () = self.keep_polling() => {}
            () = self.keep_listening() => {}
        }
    }

    fn poll_within(&self, time: Duration) {
        let at = Instant::now() + time.min(PAUSE_WHILE_LISTENING);
        self.next_poll.send_if_modified(|next| std::mem::replace(next, at.min(*next)) > at);
    }

    async fn keep_listening(&self) {
        let channel = format!("leasehold_turn_{}", self.waiters.client);
        loop {
            let pause = match news::subscribe(Arc::clone(&self.database), channel.clone()).await {
                Ok(mut grants) => {
                    self.set_listening(true);
                    while let Some(grant) = grants.next().await {
                        self.waiters.tell(&grant);
                    }
                    self.set_listening(false);
                    PAUSE_AFTER_BREAK
                }
                Err(error) => {
                    tracing::debug!(%error, "no notification of grants; polling meanwhile");
                    if error.is_transient() { PAUSE_AFTER_BREAK } else { PAUSE_AFTER_REFUSAL }
                }
            };
            sleep(pause).await;
        }
    }

    /// A grant may have been missed.
    fn set_listening(&self, is_listening: bool) {
        self.is_listening.store(is_listening, Relaxed);
        self.poll_within(Duration::ZERO);
    }

    async fn keep_polling(&self) {
        let (mut next_poll, mut needed_at) = (self.next_poll.subscribe(), Instant::now());
        loop {
            let at = *next_poll.borrow_and_update();
            if timeout_at(at, next_poll.changed()).await.is_ok() {
                continue;
            }
            let (awaited, began) = (self.waiters.awaited(), Instant::now());
            self.next_poll.send_replace(began + PAUSE_WHILE_LISTENING);
            if awaited.is_empty() {
                let mut is_on_duty = self.is_on_duty.lock();
                *is_on_duty = needed_at.elapsed() < LINGER || !self.waiters.is_idle();
                if *is_on_duty {
                    continue;
                }
                self.is_listening.store(false, Relaxed);
                return;
            }
            needed_at = began;
            // A waiter learns of a failure when it next extends its entry.
            let has_woken = self.poll(&awaited).await.unwrap_or(false);
            if !self.is_listening.load(Relaxed) {
                let mut pause = self.pause.lock();
                *pause = if has_woken { MIN_PAUSE } else { (*pause * 2).min(MAX_PAUSE) };
                self.poll_within(*pause);
            }
            // Many names make the query slower, and must not make it take a whole core.
            sleep(began.elapsed().min(MAX_PAUSE)).await;
        }
    }

    /// Tells whether it has woken anyone.
    async fn poll(&self, awaited: &[Awaited]) -> Result<bool> {
        const LIVE: &str = "FROM leasehold.leases l WHERE l.prefix = a.prefix AND l.name = a.name \
            AND l.expires_at > statement_timestamp()";
        let sql = format!(
            "SELECT CASE WHEN a.permits IS NULL \
                    THEN (SELECT greatest(l.token - 1, front.token) {LIVE} AND l.is_writer ORDER BY l.token LIMIT 1) \
                    ELSE (SELECT l.token {LIVE} ORDER BY l.token OFFSET a.permits - 1 LIMIT 1) END, \
                CASE WHEN a.permits IS NULL AND front.is_holder THEN front.token END, \
                ceil(date_part('epoch', front.expires_at - statement_timestamp()) * 1000)::bigint \
             FROM unnest({}, {}, {}) WITH ORDINALITY a (prefix, name, permits, place) \
             LEFT JOIN LATERAL (SELECT * {LIVE} ORDER BY l.token LIMIT 1) front ON true ORDER BY a.place",
            texts(awaited.iter().map(|it| it.keyspace.lock_prefix())),
            texts(awaited.iter().map(|it| it.name.as_str())),
            numbers(awaited.iter().map(|it| it.permits.map(u64::from))),
        );
        let rows: Vec<(Option<i64>, Option<i64>, Option<i64>)> =
            self.database.query(&(super::BY_INDEX.to_owned() + &sql), POLL_TIMEOUT).await?;
        let mut has_woken = false;
        for (awaited, (last_in_turn, holder, front_ms)) in awaited.iter().zip(rows) {
            let last_in_turn = last_in_turn.map_or(u64::MAX, i64::unsigned_abs);
            has_woken |=
                self.waiters.call(awaited, last_in_turn, holder.map_or(0, i64::unsigned_abs));
            front_ms.inspect(|ms| self.poll_within(Duration::from_millis(ms.unsigned_abs())));
        }
        Ok(has_woken)
    }
}
