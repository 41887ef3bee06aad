//! A client's waiters: where their messages arrive, and which of them poll.
//!
//! Messages can be lost, and an expiry sends none. But nobody's turn comes before that of the one
//! ahead, so of a client's waiters for one lock only the first has to ask.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use leasehold::Owner;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::subject::Subject;

/// One that has not been seen for this long is no longer polled, and does not count as ahead.
const ABSENT_AFTER: Duration = Duration::from_secs(2);
/// How many others ask at once after one has found out by polling. Each passes that on.
const ALERTED_AT_ONCE: usize = 64;

#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) news: Mutex<News>,
    pub(super) arrived: Notify,
}

#[derive(Default)]
pub(super) struct News {
    /// The token of the last grant that was announced.
    pub(super) granted: u64,
    /// The token of a member whose turn has come, and the slot that was passed on to it.
    pub(super) call: Option<(u64, Option<u32>)>,
}

/// The waiters for one lock by token, and when each was last seen.
type Line = BTreeMap<u64, (Instant, Arc<Mailbox>)>;

#[derive(Default)]
pub(super) struct Waiters {
    mailboxes: Mutex<HashMap<Owner, Arc<Mailbox>>>,
    lines: Mutex<HashMap<Box<str>, Line>>,
}

impl Waiters {
    pub(super) fn is_empty(&self) -> bool {
        self.mailboxes.lock().is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.mailboxes.lock().len()
    }

    /// Has the first waiter for `subject` ask, if there is one.
    pub(super) fn alert_first(&self, subject: &Subject) {
        let lines = self.lines.lock();
        let first = lines.get(subject.keys.queue()).and_then(|line| line.values().next());
        first.inspect(|(_, mailbox)| mailbox.arrived.notify_one());
    }

    /// A message is `OWNER:TOKEN` for a grant, and `OWNER:TOKEN:SLOT` for a member's turn.
    pub(super) fn deliver(&self, message: &[u8]) -> Option<()> {
        let mut fields = str::from_utf8(message).ok()?.split(':');
        let mailbox = self.mailboxes.lock().get(&fields.next()?.parse().ok()?).cloned()?;
        match (fields.next()?.parse().ok()?, fields.next()) {
            (token, None) => mailbox.news.lock().granted = token,
            (token, Some(slot)) => mailbox.news.lock().call = Some((token, slot.parse().ok())),
        }
        mailbox.arrived.notify_one();
        Some(())
    }

    pub(super) fn wake_all(&self) {
        let mailboxes: Vec<_> = self.mailboxes.lock().values().cloned().collect();
        mailboxes.iter().for_each(|mailbox| mailbox.arrived.notify_one());
    }
}

/// Gets the messages for one owner until it is dropped.
pub(super) struct Waiter {
    all: Arc<Waiters>,
    owner: Owner,
    subject: Arc<Subject>,
    pub(super) mailbox: Arc<Mailbox>,
    /// Its token, once it has been told to wait.
    place: Option<u64>,
}

impl Waiter {
    /// To be made before asking to queue, since the message can overtake the reply.
    pub(super) fn new(all: &Arc<Waiters>, owner: Owner, subject: &Arc<Subject>) -> Self {
        let mailbox = Arc::<Mailbox>::default();
        all.mailboxes.lock().insert(owner, Arc::clone(&mailbox));
        Self { all: Arc::clone(all), owner, subject: Arc::clone(subject), mailbox, place: None }
    }

    /// Notes that it still waits with `token`, and tells whether it is the one to poll.
    pub(super) fn is_first_at(&mut self, token: u64) -> bool {
        let mut lines = self.all.lines.lock();
        let line = lines.entry(self.subject.keys.queue().into()).or_default();
        self.place.replace(token).and_then(|earlier| line.remove(&earlier));
        line.insert(token, (Instant::now(), Arc::clone(&self.mailbox)));
        line.range(..token).all(|(_, (seen_at, _))| seen_at.elapsed() > ABSENT_AFTER)
    }

    /// Its turn has come unannounced, and so may that of those behind it.
    pub(super) fn alert_those_behind(&self) {
        let Some(token) = self.place else { return };
        let lines = self.all.lines.lock();
        let line = lines.get(self.subject.keys.queue());
        let behind = line.into_iter().flat_map(|line| line.range(token + 1..));
        behind.take(ALERTED_AT_ONCE).for_each(|(_, (_, mailbox))| mailbox.arrived.notify_one());
    }

    pub(super) fn leave_line(&mut self) {
        let Some(token) = self.place.take() else { return };
        let (mut lines, queue) = (self.all.lines.lock(), self.subject.keys.queue());
        lines.get_mut(queue).and_then(|line| line.remove(&token));
        if lines.get(queue).is_some_and(Line::is_empty) {
            lines.remove(queue);
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.leave_line();
        self.all.mailboxes.lock().remove(&self.owner);
    }
}
