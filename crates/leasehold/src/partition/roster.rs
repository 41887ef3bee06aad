//! Which workers are alive, and what each has.
//!
//! A worker is a reader of the internal lock `NAME/partitions`, with its card as the label. It reads
//! that lock when it is told of a change, and when the first of the entries there could have expired.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::pending;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::card::{Card, Share};
use super::plan::plan;
use crate::contract::status::Holder;
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Mode;
use crate::lease::acquire::{Leases, Settings};
use crate::lease::client::Client;
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;
use crate::name::Name;
use crate::retry::{backoff, retry_read};

const PART: &str = "partitions";
/// Changes come in bursts, and one look serves a whole burst.
const GATHER: Duration = Duration::from_millis(50);
const MAX_GATHERED: usize = 4096;
/// While no change would be told.
const POLL: Duration = Duration::from_millis(500);
const REWATCH_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Roster<'a> {
    leases: &'a Leases,
    name: Name,
    settings: Settings,
    /// What this worker is to show.
    card: Card,
    /// Its entry, and the share that this shows.
    shown: Option<(Guard, Option<Share>)>,
    changes: Option<BoxStream<'static, ()>>,
    watch_at: Instant,
    /// Until it has read the roster, an error may be one of its settings.
    has_joined: bool,
}

impl<'a> Roster<'a> {
    pub(super) fn new(leases: &'a Leases, name: &Name, count: u32, settings: Settings) -> Self {
        Self {
            leases,
            name: name.with_part(PART),
            settings: Settings { mode: Mode::Reader, is_metered: false, ..settings },
            card: Card {
                count,
                worker: crate::random::random(),
                since: 0,
                share: Some(Share::new()),
            },
            shown: None,
            changes: None,
            watch_at: Instant::now(),
            has_joined: false,
        }
    }

    /// Keeps `share` up to date, and gives the error that ends this worker.
    pub(super) async fn follow(
        &mut self,
        share: &watch::Sender<Share>,
        leaving: &CancellationToken,
    ) -> Error {
        let mut is_failing = false;
        loop {
            self.card.share.take_if(|_| leaving.is_cancelled());
            let looked = self.look(share).await;
            let was_failing = std::mem::replace(&mut is_failing, looked.is_err());
            match looked {
                Ok(pause) => drop(timeout(pause, self.changed(leaving)).await),
                Err(error) if !self.may_pass(&error) => return error,
                Err(error) => {
                    if !was_failing {
                        tracing::warn!(name = %self.name, %error, "cannot see the other workers; trying again");
                    }
                    sleep(backoff(u32::MAX)).await;
                }
            }
            sleep(GATHER).await;
        }
    }

    /// A password that has worked may only be in the middle of its rotation.
    fn may_pass(&self, error: &Error) -> bool {
        error.is_transient() || (self.has_joined && error.kind() == ErrorKind::Denied)
    }

    /// Tells how soon to look again, if no change is told.
    async fn look(&mut self, share: &watch::Sender<Share>) -> Result<Duration> {
        if self.shown.as_ref().is_none_or(|(entry, _)| !entry.is_held()) {
            // It comes as a newcomer, since the others may have another count by now.
            (self.shown, self.card.since) = (None, 0);
        }
        self.show().await?;
        self.watch().await;
        let Client { backend, keyspace, timeout, .. } = &*self.leases.client;
        let entries =
            retry_read(*timeout, |timeout| backend.holders(keyspace, &self.name, timeout)).await?;
        let cards = cards(&entries);
        if !cards.iter().any(|card| card.worker == self.card.worker) {
            self.shown = None;
            return Ok(POLL);
        }
        self.check_count(&cards)?;
        self.has_joined = true;
        if let Some(ours) = self.share_among(&cards).filter(|_| self.card.share.is_some()) {
            share.send_if_modified(|share| std::mem::replace(share, ours.clone()) != ours);
            self.card.share = Some(ours);
            self.show().await?;
        }
        let first_expiry = entries.iter().filter_map(|entry| entry.remaining).min();
        let longest = if self.changes.is_some() { self.settings.ttl } else { POLL };
        Ok(first_expiry.into_iter().fold(longest, Ord::min))
    }

    /// The oldest worker's count is the right one.
    fn check_count(&self, cards: &[Card]) -> Result<()> {
        let (name, ours) = (Name::new(self.name.base())?, self.card.count);
        match cards.first().map(|oldest| oldest.count) {
            Some(theirs) if theirs != ours => Err(Error::invalid(format!(
                "{name:?} is in use with {theirs} partitions, not {ours}: \
                 use one number everywhere, and stop all workers to change it"
            ))),
            _ => Ok(()),
        }
    }

    fn share_among(&self, cards: &[Card]) -> Option<Share> {
        let peers = cards.iter().filter(|card| card.count == self.card.count);
        let (workers, shares): (Vec<_>, Vec<_>) =
            peers.filter_map(|card| Some((card.worker, card.share.as_ref()?))).unzip();
        let rank = workers.iter().position(|worker| *worker == self.card.worker)?;
        plan(self.card.count, &shares).into_iter().nth(rank)
    }

    /// Makes the new entry before the old one goes, so that the worker never seems dead.
    async fn show(&mut self) -> Result<()> {
        if self.shown.as_ref().is_some_and(|(_, share)| *share == self.card.share) {
            return Ok(());
        }
        let settings = Settings { label: self.card.label().into(), ..self.settings.clone() };
        let once = Waiter::new(Some(Duration::ZERO));
        let entry = self.leases.acquire(&self.name, &settings, &once).await?;
        if self.card.since == 0 {
            self.card.since = entry.token().get();
        }
        self.shown = Some((entry, self.card.share.clone()));
        self.announce().await;
        Ok(())
    }

    /// Without it the others find the change within a TTL.
    async fn announce(&mut self) {
        let Client { backend, keyspace, timeout, .. } = &*self.leases.client;
        let announced = backend.announce(keyspace, &self.name, *timeout / 3);
        if let Ok(Err(error)) = tokio::time::timeout(*timeout, announced).await {
            tracing::debug!(%error, "could not tell the other workers of a change");
        }
    }

    /// Makes sure that every later change is told, if the backend can, and forgets those told so far.
    async fn watch(&mut self) {
        for _ in 0..MAX_GATHERED {
            match self.changes.as_mut().and_then(|changes| changes.next().now_or_never()) {
                Some(Some(())) => {}
                Some(None) => self.changes = None,
                None => break,
            }
        }
        if self.changes.is_some() || Instant::now() < self.watch_at {
            return;
        }
        let Client { backend, keyspace, timeout: limit, .. } = &*self.leases.client;
        let watched = timeout(*limit, backend.watch(keyspace, &self.name, *limit / 3)).await;
        self.changes = watched.ok().and_then(Result::ok).flatten();
        self.watch_at = Instant::now() + if self.changes.is_some() { POLL } else { REWATCH_AFTER };
    }

    async fn changed(&mut self, leaving: &CancellationToken) {
        let Self { shown, changes, card, .. } = self;
        let Some((entry, _)) = shown else { return pending().await };
        let told = async {
            let Some(stream) = changes else { return pending().await };
            if stream.next().await.is_none() {
                *changes = None;
            }
        };
        tokio::select! {
            () = told => {}
            _ = entry.lost() => {}
            () = leaving.cancelled(), if card.share.is_some() => {}
        }
    }

    pub(super) async fn leave(mut self) {
        self.shown = None;
        // An earlier entry, or one whose request was dropped, may be on its way out too.
        if self.leases.await_own_releases(&self.name).await.is_ok() {
            self.announce().await;
        }
    }
}

/// The newest card of each worker, the oldest worker first.
fn cards(entries: &[Holder]) -> Vec<Card> {
    let read = |entry: &Holder| Some((entry.token?.get(), Card::read(entry.label.as_ref()?)?));
    let mut found = Vec::from_iter(entries.iter().filter_map(read));
    found.sort_by_key(|(token, _)| *token);
    let newest = BTreeMap::from_iter(found.into_iter().map(|(token, card)| {
        let since = if card.since == 0 { token } else { card.since };
        (card.worker, Card { since, ..card })
    }));
    let mut cards = Vec::from_iter(newest.into_values());
    cards.sort_by_key(|card| card.since);
    cards
}
