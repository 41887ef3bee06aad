//! Leader election: a lock whose holder's label is the value that it campaigned with.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::locks::Locks;
use super::request::Acquire;
use crate::contract::status::Holder;
use crate::error::Result;
use crate::fence::Token;
use crate::lease::guard::Guard;
use crate::name::Name;

const OBSERVE_EVERY: Duration = Duration::from_millis(100);
const CAMPAIGN_PAUSE: Duration = Duration::from_millis(100);

/// One leader at a time among those who campaign, from [`Locks::election`].
///
/// A leader that stalls is replaced without knowing it, so [claim](Guard::claim) a store for what
/// only the leader may write.
#[derive(Clone, Debug)]
pub struct Election {
    locks: Locks,
    name: String,
    ttl: Option<Duration>,
}

/// Who leads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leader {
    /// What it campaigned with.
    pub value: String,
    /// Rises with each new leadership, even of the same process. A foreign leader has no token: this
    /// is then its key's create revision on etcd, and 1 on Redis. Do not compare those with tokens.
    pub token: Token,
    /// Whether it uses another lock library.
    pub is_foreign: bool,
}

impl Leader {
    fn of(holder: Holder) -> Self {
        if let (Some(value), Some(token)) = (holder.label, holder.token) {
            return Self { value, token, is_foreign: false };
        }
        let (value, revision) = holder.foreign_entry.unwrap_or_default();
        Self { value, token: revision.unwrap_or(Token::MIN), is_foreign: true }
    }
}

impl Locks {
    /// The leader election that uses the lock `name`. Nothing is sent.
    pub fn election(&self, name: impl Into<String>) -> Election {
        Election { locks: self.clone(), name: name.into(), ttl: None }
    }
}

impl Election {
    /// How long a dead leader goes unreplaced.
    #[must_use]
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// Asks to lead, with a `value` such as an address: 1 to 1,024 bytes without control characters.
    /// Candidates lead in order of arrival. To resign, [release](Guard::release) the guard.
    pub fn campaign(&self, value: impl AsRef<str>) -> Acquire {
        self.ttl.into_iter().fold(self.locks.lock(&self.name).label(value), Acquire::ttl)
    }

    /// Who leads just now, be it a client of another library that shares the lock.
    ///
    /// # Errors
    /// Those of [`Locks::status`].
    pub async fn leader(&self) -> Result<Option<Leader>> {
        let lock = self.locks.holders(&Name::new(&self.name)?).await?;
        Ok(lock.and_then(|lock| lock.holders.into_iter().next()).map(Leader::of))
    }

    /// The present leader, and then each change. It looks every 100 ms while it is polled, so it can
    /// miss a shorter leadership. It goes on after an error, and never ends.
    pub fn observe(&self) -> LeaderChanges {
        let next = |(election, last, mut pause): (Self, Option<Option<Leader>>, Duration)| async move {
            loop {
                sleep(std::mem::replace(&mut pause, OBSERVE_EVERY)).await;
                match election.leader().await {
                    Ok(leader) if last.as_ref() == Some(&leader) => {}
                    Ok(leader) => {
                        return Some((Ok(leader.clone()), (election, Some(leader), pause)));
                    }
                    Err(error) => return Some((Err(error), (election, last, pause))),
                }
            }
        };
        LeaderChanges(stream::unfold((self.clone(), None, Duration::ZERO), next).boxed())
    }

    /// Runs `work` whenever this process leads. When the leadership ends, `work` is dropped and the
    /// campaign begins again, through any outage of the backend. When `work` completes while it still
    /// leads, this resigns and gives its output.
    ///
    /// # Errors
    /// Those of [`Acquire`] that trying again cannot mend, such as `Denied` and `Invalid`.
    ///
    /// # Cancel safety
    /// Dropping the future drops `work` and resigns, unless a clone of the guard lives on.
    pub async fn lead<T, F>(
        &self,
        value: impl AsRef<str>,
        mut work: impl FnMut(Guard) -> F,
    ) -> Result<T>
    where
        F: Future<Output = T>,
    {
        loop {
            match self.campaign(value.as_ref()).await {
                Ok(guard) => {
                    let output =
                        guard.run(work(guard.clone())).await.ok().filter(|_| guard.is_held());
                    guard.let_go().await;
                    if let Some(output) = output {
                        return Ok(output);
                    }
                }
                Err(error) if error.is_transient() => {
                    tracing::warn!(%error, "could not campaign; trying again")
                }
                Err(error) => return Err(error),
            }
            sleep(CAMPAIGN_PAUSE).await;
        }
    }
}

/// The stream from [`Election::observe`]. `None` means that nobody leads.
#[must_use = "a stream does nothing until it is polled"]
pub struct LeaderChanges(BoxStream<'static, Result<Option<Leader>>>);

impl LeaderChanges {
    /// The next change, for use without a stream library.
    ///
    /// # Errors
    /// Those of [`Election::leader`]. The next call looks again.
    ///
    /// # Cancel safety
    /// Dropping the future loses no change.
    pub async fn changed(&mut self) -> Result<Option<Leader>> {
        self.0.next().await.unwrap_or(Ok(None))
    }
}

impl Stream for LeaderChanges {
    type Item = Result<Option<Leader>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for LeaderChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LeaderChanges")
    }
}
