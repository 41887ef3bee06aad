//! Finds a member that answers.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{FusedFuture, maybe_done};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use leasehold::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Link, Shared, scheme};
use crate::errors::{Cause, Failure};

/// The longest that one member has to answer before the next is tried beside it, and how long one that has
/// refused is left alone.
const STAGGER: Duration = Duration::from_millis(150);
const CLOSED_FOR_CERTIFICATE: u32 = 5;

impl Shared {
    pub(super) async fn reconnect(&self, deadline: Instant) -> Result<Arc<Link>> {
        let connecting = timeout_at(deadline, self.connecting.lock()).await;
        let _connecting =
            connecting.map_err(|_| late(&self.config.endpoints.join(","), None).error)?;
        let doubts_scheme = {
            let state = self.state.lock();
            if let Some(link) = &state.link {
                return Ok(Arc::clone(link));
            }
            state.has_failed && !state.has_answered
        };
        // Beside the attempt, since a port of the other scheme may stay silent until the deadline.
        let mut wrong_scheme = pin!(maybe_done(async {
            if doubts_scheme { scheme::mistake(&self.config, deadline).await } else { None }
        }));
        let found = tokio::select! {
            found = self.new_or_spare(deadline) => found,
            never = wrong_scheme.as_mut().then(|()| pending()) => never,
        };
        let failure = match found {
            Ok(link) => return Ok(self.adopt(link)),
            Err(failure) => failure,
        };
        if matches!(failure.cause, Cause::ConnectionClosed | Cause::TimedOut | Cause::NotServed) {
            wrong_scheme.as_mut().await;
            if let Some(Some(mistake)) = wrong_scheme.take_output() {
                return Err(mistake);
            }
        }
        Err(self.blame_certificate(failure))
    }

    fn adopt(&self, link: Link) -> Arc<Link> {
        let at = self.config.endpoints.iter().position(|endpoint| *endpoint == link.endpoint);
        let mut state = self.state.lock();
        (state.endpoint, state.spare, state.needs_login) = (at.unwrap_or_default(), None, false);
        Arc::clone(state.link.insert(Arc::new(link)))
    }

    /// New connections have a head start, and the error is theirs.
    async fn new_or_spare(&self, deadline: Instant) -> Result<Link, Failure> {
        let mut new = pin!(self.first_to_answer(deadline));
        let mut spare = pin!(timeout_at(deadline, self.reopen_spare()).map(Result::ok).fuse());
        let failure = tokio::select! {
            biased;
            new = &mut new => match new {
                Ok(link) => return Ok(link),
                Err(failure) => failure,
            },
            Some(Some(link)) = &mut spare => return Ok(link),
        };
        if spare.is_terminated() {
            return Err(failure);
        }
        spare.await.flatten().ok_or(failure)
    }

    /// Fails once every member has refused. While one is silent, those that refuse are asked again:
    /// when the leader freezes, the others refuse until they have elected a new one.
    async fn first_to_answer(&self, deadline: Instant) -> Result<Link, Failure> {
        let endpoints = &self.config.endpoints;
        let (first, has_failed) = {
            let state = self.state.lock();
            (state.endpoint, state.has_failed)
        };
        // A frozen member accepts connections, and would cost a request one of its few attempts.
        let probes = endpoints.len() > 1 || has_failed;
        let ask = async |endpoint, pause: Duration| {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            (endpoint, self.open(endpoint, probes).await)
        };
        let members = u32::try_from(endpoints.len()).unwrap_or(u32::MAX);
        let stagger = STAGGER.min(deadline.saturating_duration_since(Instant::now()) / members);
        let in_turn = endpoints.iter().cycle().skip(first).zip(0..members);
        let mut answers: FuturesUnordered<_> =
            in_turn.map(|(endpoint, turn)| ask(endpoint.as_str(), stagger * turn)).collect();
        let mut unheard = Vec::from_iter(endpoints.iter().map(String::as_str));
        let mut reason: Option<Failure> = None;
        while !unheard.is_empty()
            && let Ok(Some((endpoint, answer))) = timeout_at(deadline, answers.next()).await
        {
            let refusal = match answer {
                Ok(link) => return Ok(link),
                Err(refusal) => refusal,
            };
            unheard.retain(|listed| *listed != endpoint);
            if refusal.error.is_transient() {
                answers.push(ask(endpoint, STAGGER));
            }
            reason = reason.filter(refuses_account).or(Some(refusal));
        }
        match reason {
            Some(reason) if unheard.is_empty() || refuses_account(&reason) => Err(reason),
            reason => Err(late(&unheard.join(","), reason)),
        }
    }

    async fn open(&self, endpoint: &str, probes: bool) -> Result<Link, Failure> {
        let link = Link::open(&self.config, endpoint).await?;
        if self.config.url().is_none() {
            // A probe would tell nothing, since the application's client picks a member for each request.
            if self.state.lock().needs_login {
                link.refresh_token().await?;
            }
        } else if probes {
            self.probe(&link).await?;
        }
        Ok(link)
    }

    async fn reopen_spare(&self) -> Option<Link> {
        let spare = self.config.url().and(self.state.lock().spare.clone())?;
        sleep(STAGGER * self.config.endpoints.len().try_into().unwrap_or(1)).await;
        let link = spare.reopen(&self.config).await.ok()?;
        self.probe(&link).await.ok().map(|()| link)
    }

    async fn probe(&self, link: &Link) -> Result<(), Failure> {
        link.probe().await.map(|()| self.state.lock().saw_answer())
    }

    /// Under TLS 1.3 a client certificate is refused after the handshake, and the driver can lose the
    /// alert. All that shows then is that one new connection after another is closed.
    ///
    /// Only for the errors of connecting: `Denied` says "not applied", which a request that was sent
    /// on a connection that broke may have been.
    fn blame_certificate(&self, Failure { cause, error }: Failure) -> Error {
        if self.state.lock().saw_failure(cause) < CLOSED_FOR_CERTIFICATE
            || !self.config.uses_tls()
            || cause != Cause::ConnectionClosed
        {
            return error;
        }
        let hint =
            "it closes each connection after the handshake; check the URL's ca, cert and key";
        Error::new(ErrorKind::Denied, format!("{error}; {hint}")).with_source(error)
    }
}

/// All members have the same accounts, so one that is silent or down would say the same.
fn refuses_account(failure: &Failure) -> bool {
    matches!(failure.cause, Cause::BadLogin | Cause::PermissionDenied)
}

/// `refusal` is that of a member which did answer.
fn late(silent: &str, refusal: Option<Failure>) -> Failure {
    let reason = refusal.map(|refusal| format!("; {}", refusal.error)).unwrap_or_default();
    let message = format!("cannot connect to etcd at {silent}: no answer in time{reason}");
    Failure { cause: Cause::TimedOut, error: Error::new(ErrorKind::Unavailable, message) }
}
