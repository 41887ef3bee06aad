//! A ticket as a member of a semaphore.
//!
//! A short queue is read. In a long one, or while it waits, the client watches the members and the
//! slots, so that a handover reads neither.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::KeyValue;
use leasehold::Result;
use leasehold::adapter::{Member, Turn, async_trait};

use super::EtcdTicket;
use crate::backend::entry::{Entry, queue_prefix, slot_in, slots_prefix};
use crate::backend::queue_copy::Position;
use crate::backend::queue_watch::{Follower, LONG_QUEUE};

#[derive(Default)]
pub(super) struct Membership {
    /// What its acquire has read, until that is asked for.
    unread: Option<Ahead>,
    /// Known from when its turn has come.
    ahead: Option<usize>,
    last_suggestion: Option<u32>,
    slots: Option<Arc<Follower>>,
}

/// How many members are ahead, unless one has another label.
type Ahead = Option<usize>;

fn count_alike<'a>(mut labels: impl Iterator<Item = Option<&'a str>>, own: &str) -> Ahead {
    labels.try_fold(0, |count, label| (label == Some(own)).then_some(count + 1))
}

impl EtcdTicket {
    fn permits(&self) -> u32 {
        self.request.permits.unwrap_or(0)
    }

    fn with_membership<T>(&self, change: impl FnOnce(&mut Membership) -> T) -> T {
        change(self.state.lock().membership.get_or_insert_default())
    }

    /// Saves a member that has just been granted its name another read of `queue`.
    pub(super) fn saw_members(&self, queue: &[KeyValue]) {
        if self.request.permits.is_some() {
            let ahead = self.ahead_in(queue);
            self.with_membership(|membership| membership.unread = Some(ahead));
        }
    }

    pub(super) fn saw_no_members(&self) {
        if self.request.permits.is_some() {
            self.with_membership(|membership| membership.unread = Some(Some(0)));
        }
    }

    fn ahead_in(&self, queue: &[KeyValue]) -> Ahead {
        let (revision, _) = self.landed()?;
        let is_own = |entry: Entry<'_>| entry.owner == self.request.owner;
        queue.iter().find(|found| Entry::read(found).is_some_and(is_own))?;
        let earlier = queue.iter().filter(|found| found.create_revision() < revision);
        count_alike(earlier.map(|found| Some(Entry::read(found)?.label)), &self.request.label)
    }

    async fn ahead(&self, timeout: Duration) -> Result<Ahead> {
        if let Some(known) = self.with_membership(|it| it.ahead.map(Some).or(it.unread.take())) {
            return Ok(known);
        }
        if let (Some(Position::Holds), Some(members), Some((revision, _))) =
            (self.position(), self.follower(), self.landed())
        {
            let label = &self.request.label;
            return Ok(members.look(|copy| count_alike(copy.labels_before(revision), label)));
        }
        let queue = queue_prefix(&self.request.keyspace, &self.request.name);
        Ok(self.ahead_in(&self.space.lookups.queue(queue, timeout).await?.keys))
    }

    fn follow_members_and_slots(&self) -> Arc<Follower> {
        let (watches, request, mut state) = (&self.space.watches, &self.request, self.state.lock());
        let follow = |prefix: String| Arc::new(watches.follow(&prefix.into(), request.owner));
        let slots = &mut state.membership.get_or_insert_default().slots;
        slots.take_if(|slots| slots.has_stopped());
        slots.get_or_insert_with(|| follow(slots_prefix(&request.keyspace, &request.name)));
        state.follower.take_if(|members| members.has_stopped());
        let members = || follow(queue_prefix(&request.keyspace, &request.name));
        Arc::clone(state.follower.get_or_insert_with(members))
    }

    async fn taken_slots(&self, timeout: Duration) -> Result<HashSet<u32>> {
        let prefix = slots_prefix(&self.request.keyspace, &self.request.name);
        let watched = self.with_membership(|it| it.slots.clone()).and_then(|slots| {
            slots.look(|copy| {
                copy.read_at.map(|_| copy.keys().filter_map(|key| slot_in(key, &prefix)).collect())
            })
        });
        if let Some(taken) = watched {
            return Ok(taken);
        }
        let keys = self.space.lookups.queue(prefix.clone(), timeout).await?.keys;
        Ok(keys.iter().filter_map(|found| slot_in(found.key(), &prefix)).collect())
    }
}

#[async_trait]
impl Member for EtcdTicket {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        let Some(ahead) = self.ahead(timeout).await? else { return Ok(Turn::Unknown) };
        if ahead >= self.permits() as usize {
            return Ok(Turn::Wait { recheck: None });
        }
        if ahead > LONG_QUEUE {
            self.follow_members_and_slots();
        }
        let failed = self.with_membership(|it| it.last_suggestion);
        let mut taken = match (ahead, failed) {
            (0, None) => HashSet::new(),
            _ => self.taken_slots(timeout).await?,
        };
        // The watch may not show that yet.
        taken.extend(failed);
        let turn = Turn::among_free(self.permits(), &taken);
        if let Turn::Come(slot) = turn {
            self.with_membership(|it| (it.ahead, it.last_suggestion) = (Some(ahead), slot));
        }
        Ok(turn)
    }

    async fn called(&self) {
        let (members, permits) = (self.follow_members_and_slots(), self.permits() as usize);
        let Some((revision, _)) = self.landed() else { return };
        members.wake_among_first(permits);
        let is_full =
            || members.look(|copy| copy.labels_before(revision).take(permits).count()) == permits;
        loop {
            match self.position() {
                Some(Position::Unseen) => {}
                Some(Position::Holds) if is_full() => {}
                _ => return,
            }
            members.changed().await;
        }
    }

    fn took(&self, _: u32) {
        let mut state = self.state.lock();
        (state.follower, state.membership) = (None, None);
    }
}
