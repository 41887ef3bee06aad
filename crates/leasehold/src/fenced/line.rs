//! Makes each write take effect at most once, however often it is sent.
//!
//! A write names the head that it follows, so only one copy can apply. When the head has moved,
//! its receipts tell whether this write moved it. A handle that keeps losing its head to others
//! moves to a [`Lane`] at random, until it has found one that is quiet.

use std::time::Duration;

use tokio::time::Instant;

use super::link::Link;
use super::receipts::{Fate, Receipts, WriteId};
use super::slow_link::probe;
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::contract::store_types::{Head, Lane, View, Write, Written};
use crate::error::{Error, ErrorKind, Result};
use crate::meter::Access;
use crate::retry::{Payload, Retry};

/// A large write gets a second more for each of these.
const BYTES_PER_EXTRA_SECOND: usize = 1 << 20;
/// The first loss shows only that the head was out of date, and the second that it is contested.
const LOSSES_PER_LANE: u32 = 2;
/// Within reach only in a store without lanes.
const MAX_LOSSES: u32 = 1000;

/// The commits of one handle and its clones, which go one at a time.
pub(super) struct Line {
    /// `None` is the name's own head.
    lane: Option<Lane>,
    may_have_lanes: bool,
    head: Option<Head>,
    last: WriteId,
    /// A copy of some write that follows `head` may have been applied, or may still arrive.
    is_unsettled: bool,
    /// Since a write last went through at the first try.
    losses: u32,
    answered_at: Option<Instant>,
    /// For the next writes. See [`Write::is_urgent`].
    pub(super) is_urgent: bool,
}

impl Line {
    pub(super) fn new() -> Self {
        Self {
            lane: None,
            may_have_lanes: true,
            head: None,
            last: WriteId::first(),
            is_unsettled: false,
            losses: 0,
            answered_at: None,
            is_urgent: false,
        }
    }

    /// Saves the first write a read.
    pub(super) fn start_from(&mut self, head: Head) {
        if self.lane.is_none() && !self.is_unsettled {
            self.head = Some(head);
        }
    }

    pub(super) async fn write<S: Store>(
        &mut self,
        link: &Link<S>,
        batch: &Batch,
        timeout: Duration,
    ) -> Result<Version> {
        let extra = Duration::from_secs((batch.value_bytes() / BYTES_PER_EXTRA_SECOND) as u64);
        for round in 0..MAX_LOSSES {
            self.learn_head(link, timeout).await?;
            // Only now: neither a wait for that read nor a round lost to another handle is the server's fault.
            let mut retry = Retry::new(timeout + extra);
            match self.round(link, batch, &mut retry, timeout).await {
                Ok(Some(version)) => {
                    self.losses = if round == 0 { 0 } else { self.losses };
                    return Ok(version);
                }
                Ok(None) => self.change_lane_if_contested(),
                Err(error) => {
                    link.note(Access::Write, &error);
                    if !retry.in_doubt {
                        return Err(error);
                    }
                    let context = "the write may have been applied, or may still be";
                    return Err(error.recast(ErrorKind::Indeterminate, context));
                }
            }
        }
        Err(overtaken())
    }

    /// Makes sure that every earlier write has been applied or never will be: an empty write moves
    /// the head that they follow, or finds it moved.
    pub(super) async fn settle<S: Store>(
        &mut self,
        link: &Link<S>,
        timeout: Duration,
    ) -> Result<()> {
        if self.is_unsettled {
            let sent = self.send(link, &Batch::new(), &mut Retry::new(timeout)).await;
            sent.inspect_err(|error| link.note(Access::Write, error))
                .map_err(Error::without_doubt)?;
        }
        if self.is_unsettled {
            return Err(Error::unreadable("the store's reply to an empty write"));
        }
        Ok(())
    }

    async fn learn_head<S: Store>(&mut self, link: &Link<S>, timeout: Duration) -> Result<()> {
        if self.head.is_none() {
            link.check_locally()?;
            self.head = Some(link.head(timeout).await.inspect_err(|error| {
                self.fail(link, error);
                link.note(Access::Write, error);
            })?);
        }
        Ok(())
    }

    /// Gives `None` if the write was not applied and never will be, so that it may be made anew.
    async fn round<S: Store>(
        &mut self,
        link: &Link<S>,
        batch: &Batch,
        retry: &mut Retry,
        timeout: Duration,
    ) -> Result<Option<Version>> {
        let (id, followed) = (self.last.next(), self.head().version);
        let mut is_refused = false;
        match self.send(link, batch, retry).await? {
            None => return Ok(None),
            Some(Written::Applied(version)) => return Ok(Some(version)),
            Some(Written::Moved(_)) => self.losses += 1,
            Some(Written::Conflict) => {
                // A copy that is still on its way could yet find its conditions met, or meet these.
                is_refused = !self.is_unsettled;
                self.settle_conflict(link, batch, retry, timeout).await?;
            }
        }
        match Receipts::read(self.head(), link.fence.token())?.fate(id, followed) {
            Fate::Applied(version) => Ok(Some(version)),
            _ if is_refused => Err(conflict(link)),
            Fate::Forgotten if retry.in_doubt => Err(overtaken()),
            Fate::NotApplied | Fate::Forgotten => Ok(None),
        }
    }

    /// A version never comes back, but absence does: another lane can delete a key without moving
    /// this head. A late duplicate of the refused `batch`, as from a proxy that retries, would then apply.
    async fn settle_conflict<S: Store>(
        &mut self,
        link: &Link<S>,
        batch: &Batch,
        retry: &mut Retry,
        timeout: Duration,
    ) -> Result<()> {
        let may_yet_apply =
            self.may_have_lanes && batch.conditions().any(|(_, version)| version.is_none());
        self.is_unsettled |= may_yet_apply;
        self.settle(link, timeout).await.inspect_err(|_| retry.in_doubt |= may_yet_apply)
    }

    /// Sends `batch` as the next write until the store answers. `None` if it has no lanes.
    async fn send<S: Store>(
        &mut self,
        link: &Link<S>,
        batch: &Batch,
        retry: &mut Retry,
    ) -> Result<Option<Written>> {
        let (store, fence, lane) = (&link.store, &link.fence, self.lane);
        self.last = self.last.next();
        let receipts = Receipts::read(self.head(), fence.token())?.with(self.last);
        let write = Write::new(batch, self.head().version, &receipts);
        let write = Write { is_urgent: self.is_urgent, ..write };
        let (was_unsettled, known) = (self.is_unsettled, link.known_head());
        let written = loop {
            link.check_locally()?;
            // Beforehand, since this future may be dropped.
            self.is_unsettled = true;
            let answer = retry.attempt(|timeout| async move {
                match lane {
                    Some(lane) => store.write_in_lane(fence, lane, write, timeout).await,
                    None => store.write(fence, write, timeout).await.map(Some),
                }
            });
            let answer = answer.await;
            self.is_unsettled = was_unsettled || retry.in_doubt;
            match answer {
                Ok(written) => break written,
                Err(error) => {
                    let probe = |timeout| probe(store, View::fenced(fence), timeout);
                    let sent = Payload::Sends(batch.value_bytes());
                    if Box::pin(retry.allow_for_slow_link(sent, probe)).await {
                        self.answered_at = Some(Instant::now());
                    }
                    self.fail(link, &error);
                    retry.pause(error).await?;
                }
            }
        };
        self.answered_at = Some(Instant::now());
        match &written {
            Some(Written::Applied(version)) => {
                if version.get() <= known {
                    retry.in_doubt = true;
                    return Err(link.gone_backwards(known, version.get()));
                }
                self.follow(link, known, Head::new(version.get(), receipts))?;
            }
            Some(Written::Moved(head)) => self.follow(link, known, head.clone())?,
            Some(Written::Conflict) => {}
            None => {
                (self.lane, self.head) = (None, None);
                (self.may_have_lanes, self.is_unsettled) = (false, false);
            }
        }
        Ok(written)
    }

    fn head(&self) -> &Head {
        static UNUSED: Head = Head { version: 0, receipts: Vec::new() };
        self.head.as_ref().unwrap_or(&UNUSED)
    }

    /// No copy of an earlier write can apply once the head has moved on.
    fn follow<S: Store>(&mut self, link: &Link<S>, known: u64, head: Head) -> Result<()> {
        let followed = self.head().version;
        if head.version < followed {
            return Err(link.gone_backwards(followed, head.version));
        }
        if self.lane.is_none() {
            link.see_head(known, head.version)?;
        }
        (self.head, self.is_unsettled) = (Some(head), false);
        Ok(())
    }

    /// Only when settled: a write in another lane would not stop the copies in this one.
    fn change_lane_if_contested(&mut self) {
        if self.may_have_lanes && self.losses >= LOSSES_PER_LANE {
            self.lane = Some(Lane::new(crate::random::random()));
            (self.head, self.losses) = (Some(Head::default()), 0);
        }
    }

    fn fail<S: Store>(&self, link: &Link<S>, error: &Error) {
        if error.is_transient() {
            link.backlog.lock().fail_overdue(self.answered_at, error);
        }
    }
}

pub(super) fn conflict<S>(link: &Link<S>) -> Error {
    let message = format!("a key of {:?} does not have the required version", link.fence.name());
    Error::new(ErrorKind::Conflict, message)
}

fn overtaken() -> Error {
    Error::new(ErrorKind::Unavailable, "too many other handles are writing under this fence")
}
