//! The one retry policy: a timeout per operation, a shorter one per attempt, and jittered pauses.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::{Error, ErrorKind, Result};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(400);
/// The slowest link over which a value is still waited for.
const SLOWEST_BYTES_PER_SECOND: usize = 256 << 10;
/// Lets the adapter's own error, which names the server, arrive before ours.
const ADAPTER_GRACE: Duration = Duration::from_millis(50);

tokio::task_local! {
    /// Of the operation whose attempt is being polled. Waiting in a queue of this process moves it.
    static DEADLINE: Cell<Instant>;
    /// Of the operations whose shared request is being polled.
    static PROGRESS: Arc<Progress>;
}

/// Gives `waited` back to the operation whose attempt is being polled, if there is one.
pub(crate) fn excuse(waited: Duration) {
    let _ = DEADLINE.try_with(|deadline| deadline.set(deadline.get() + waited));
    let _ = PROGRESS.try_with(|progress| progress.note());
}

/// When a server was last seen to work on the requests that a task sends for other callers.
#[derive(Default)]
pub(crate) struct Progress(Mutex<Option<Instant>>);

impl Progress {
    pub(crate) fn note(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    pub(crate) fn latest(&self) -> Option<Instant> {
        *self.0.lock()
    }

    /// Runs `request`, and takes note whenever it is excused.
    pub(crate) fn follow<F: Future>(
        self: &Arc<Self>,
        request: F,
    ) -> impl Future<Output = F::Output> {
        PROGRESS.scope(Arc::clone(self), request)
    }
}

/// The time that the caller's whole operation has left, or `timeout` outside one.
///
/// An adapter can wait this long in place of one attempt's `timeout`, where a further attempt would
/// only begin the same wait again.
pub fn time_left(timeout: Duration) -> Duration {
    let left = |deadline: &Cell<Instant>| deadline.get().saturating_duration_since(Instant::now());
    DEADLINE.try_with(left).unwrap_or(timeout)
}

pub(crate) fn check_timeout(timeout: Duration) -> Result<Duration> {
    if !timeout.is_zero() && timeout <= MAX_TIMEOUT {
        return Ok(timeout);
    }
    Err(Error::invalid(format!(
        "a timeout of {timeout:?} is out of range: use more than 0, up to 24h"
    )))
}

/// How long to pause after `failures` failures in a row.
pub(crate) fn backoff(failures: u32) -> Duration {
    doubling_pause(FIRST_PAUSE, MAX_PAUSE, failures)
}

/// `first`, doubled for each of `failures` up to `max`, less a random part of up to a half.
pub(crate) fn doubling_pause(first: Duration, max: Duration, failures: u32) -> Duration {
    let whole = first.saturating_mul(1 << failures.min(31)).min(max);
    whole - (whole / 2).mul_f64(1.0 - crate::random::random::<f64>())
}

/// Repeats an idempotent request until it gets an answer or `timeout` has passed.
/// `attempt` is given the time that it may wait for the server.
///
/// # Errors
/// The first error that is not transient, or the last one. That is `Indeterminate` if any attempt was.
pub async fn retry<T, F>(timeout: Duration, attempt: impl FnMut(Duration) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    Retry::new(timeout).run(attempt).await
}

/// [`retry`] for requests that change nothing, and so are never indeterminate.
pub(crate) async fn retry_read<T, F>(
    timeout: Duration,
    attempt: impl FnMut(Duration) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    retry(timeout, attempt).await.map_err(Error::without_doubt)
}

/// The bytes of users' values that an attempt moves.
pub(crate) enum Payload {
    Sends(usize),
    ReceivesAtMost(usize),
}

/// The state of one operation's attempts.
pub(crate) struct Retry {
    timeout: Duration,
    deadline: Instant,
    attempt_timeout: Duration,
    /// What a slow link has added to `timeout`.
    extension: Duration,
    failures: u32,
    /// The last attempt failed, and took all its time.
    timed_out: bool,
    /// Names the cause, if the last attempt runs out of time without an error of its own.
    last_error: Option<Error>,
    /// The last error that came before its attempt's time was up, which has the server's reason.
    last_refusal: Option<Error>,
    /// Some attempt may have been applied, or may still be.
    pub(crate) in_doubt: bool,
}

impl Retry {
    pub(crate) fn new(timeout: Duration) -> Self {
        let timeout = timeout.min(MAX_TIMEOUT);
        let deadline = Instant::now() + timeout;
        Self {
            timeout,
            deadline,
            attempt_timeout: timeout / 3,
            extension: Duration::ZERO,
            failures: 0,
            timed_out: false,
            last_error: None,
            last_refusal: None,
            in_doubt: false,
        }
    }

    pub(crate) fn attempts_within(mut self, timeout: Duration) -> Self {
        self.attempt_timeout = self.attempt_timeout.min(timeout);
        self
    }

    pub(crate) async fn run<T, F>(&mut self, mut attempt: impl FnMut(Duration) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            match self.attempt(&mut attempt).await {
                Ok(answer) => return Ok(answer),
                Err(error) => self.pause(error).await?,
            }
        }
    }

    pub(crate) fn next_timeout(&self) -> Duration {
        match self.failures {
            0 => self.attempt_timeout,
            _ => self.attempt_timeout.min(self.deadline.saturating_duration_since(Instant::now())),
        }
    }

    pub(crate) async fn attempt<T, F>(&mut self, attempt: impl FnOnce(Duration) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        check_timeout(self.timeout)?;
        let (began, timeout) = (Instant::now(), self.next_timeout());
        let answer = {
            let request = pin!(attempt(timeout));
            DEADLINE.scope(Cell::new(self.deadline), self.by_the_deadline(request)).await
        };
        let result = answer.unwrap_or_else(|| {
            let (kind, silence) = (ErrorKind::Indeterminate, "the server did not answer");
            Err(self.last_refusal.take().or(self.last_error.take()).map_or_else(
                || Error::new(kind, silence),
                |earlier| earlier.recast(kind, &format!("{silence}; before that")),
            ))
        });
        let failure = result.as_ref().err().map(Error::kind);
        self.timed_out =
            result.as_ref().is_err_and(Error::is_transient) && began.elapsed() >= timeout;
        // A reply that cannot be read does not tell what happened either.
        self.in_doubt |=
            matches!(failure, Some(ErrorKind::Indeterminate | ErrorKind::Incompatible));
        result
    }

    /// Call this after a failed attempt. If it timed out though the server answers the small request
    /// `probe`, the link may be too slow for `payload`, so the next attempt gets more time. Tells
    /// whether it does.
    pub(crate) async fn allow_for_slow_link<T, F>(
        &mut self,
        payload: Payload,
        probe: impl FnOnce(Duration) -> F,
    ) -> bool
    where
        F: Future<Output = Result<T>>,
    {
        let usual = self.timeout / 3;
        let time_for = |bytes: usize| {
            usual + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64).min(MAX_TIMEOUT)
        };
        let longer = match payload {
            // All at once, since each abandoned copy is still sent, and shares the link with the next.
            Payload::Sends(bytes) => time_for(bytes.saturating_mul(2)),
            Payload::ReceivesAtMost(bytes) => time_for(bytes).min(self.attempt_timeout * 2),
        };
        if !self.timed_out || self.attempt_timeout >= longer || Instant::now() >= self.deadline {
            return false;
        }
        let mut small = Self { deadline: self.deadline, failures: 1, ..Self::new(self.timeout) };
        if small.attempt(probe).await.is_err() {
            return false;
        }
        // With room for the next probe.
        let deadline = small.deadline.max(Instant::now() + longer + usual);
        self.extension += deadline - self.deadline;
        (self.attempt_timeout, self.deadline) = (longer, deadline);
        true
    }

    async fn by_the_deadline<F: Future + Unpin>(&mut self, mut request: F) -> Option<F::Output> {
        loop {
            let answer = timeout_at(self.deadline + ADAPTER_GRACE, &mut request).await.ok();
            let waited_for = self.deadline;
            self.deadline = DEADLINE.try_with(Cell::get).unwrap_or(waited_for);
            if answer.is_some() || self.deadline == waited_for {
                return answer;
            }
        }
    }

    /// Waits before the next attempt, or gives `error` back if there is to be none.
    pub(crate) async fn pause(&mut self, error: Error) -> Result<()> {
        if !error.is_transient() {
            return Err(error);
        }
        let kind = if self.in_doubt { ErrorKind::Indeterminate } else { ErrorKind::Unavailable };
        if !error.may_retry() {
            return Err(error.recast(kind, "not tried again"));
        }
        let pause = backoff(self.failures);
        self.failures += 1;
        if Instant::now() + pause + ADAPTER_GRACE >= self.deadline {
            // The last attempt may have been too short to hear the reason again.
            let error = match self.last_refusal.take().filter(|_| self.timed_out) {
                Some(refusal) => refusal.recast(kind, &format!("{error}; before that")),
                None => error,
            };
            return Err(error
                .recast(kind, &format!("gave up within {:.1?}", self.timeout + self.extension)));
        }
        tracing::debug!(%error, ?pause, "retrying");
        *if self.timed_out { &mut self.last_error } else { &mut self.last_refusal } = Some(error);
        sleep(pause).await;
        Ok(())
    }
}
