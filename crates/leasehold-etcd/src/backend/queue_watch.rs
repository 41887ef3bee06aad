//! A copy of one contended queue, kept by one standing watch, from which all of a client's waiters
//! learn their turn without reading again.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{KeyValue, WatchResponse};
use leasehold::{Mode, Owner, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::entry::Entry;
use super::lookups::Lookups;
use super::watch_stream::{REQUEST_TIMEOUT, WatchStream};

const TICK: Duration = Duration::from_millis(400);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A watch cannot tell quiet from broken, so a quiet queue is read again. With many of them each
/// is read less often, since one failed read makes all start over.
const REREADS_PER_TICK: usize = 20;

pub(super) struct QueueWatches(Arc<Shared>);

struct Shared {
    stream: Arc<WatchStream>,
    lookups: Arc<Lookups>,
    by_queue: Mutex<HashMap<Arc<str>, Arc<QueueWatch>>>,
}

impl QueueWatches {
    pub(super) fn new(stream: &Arc<WatchStream>, lookups: &Arc<Lookups>) -> Self {
        Self(Arc::new(Shared {
            stream: Arc::clone(stream),
            lookups: Arc::clone(lookups),
            by_queue: Mutex::default(),
        }))
    }

    pub(super) fn length_of(&self, queue: &str) -> usize {
        self.0.by_queue.lock().get(queue).map_or(0, |watch| watch.0.lock().entries.len())
    }

    /// Follows `queue` for `owner` until the result is dropped.
    pub(super) fn follow(&self, queue: &Arc<str>, owner: Owner) -> Follower {
        let mut watches = self.0.by_queue.lock();
        let is_new = !watches.contains_key(queue);
        let watch = Arc::clone(watches.entry(Arc::clone(queue)).or_default());
        let changed = Arc::new(Notify::new());
        let mut state = watch.0.lock();
        state.followers.insert(owner, Arc::clone(&changed));
        state.followed_lately = true;
        drop((state, watches));
        if is_new {
            let (shared, queue) = (Arc::clone(&self.0), Arc::clone(queue));
            tokio::spawn(Watcher { shared, queue, watch: Arc::clone(&watch) }.run());
        }
        Follower { watch, owner, changed }
    }
}

#[derive(Default)]
struct QueueWatch(Mutex<State>);

#[derive(Default)]
struct State {
    /// Everything up to this revision is reflected.
    revision: i64,
    /// When the last full read was asked for.
    read_at: Option<Instant>,
    /// By create revision and key. Foreign keys have no owner.
    entries: BTreeMap<(i64, Vec<u8>), (Mode, Option<Owner>)>,
    created: HashMap<Vec<u8>, i64>,
    followers: HashMap<Owner, Arc<Notify>>,
    followed_lately: bool,
    stopped: bool,
}

impl State {
    fn holders(&self) -> impl Iterator<Item = Owner> {
        let count = leasehold::adapter::count_holders(self.entries.values().map(|(mode, _)| *mode));
        self.entries.values().take(count).filter_map(|(_, owner)| *owner)
    }

    fn wake(&self, owner: Owner) {
        self.followers.get(&owner).inspect(|changed| changed.notify_one());
    }

    fn remove(&mut self, key: &[u8]) {
        let removed = self
            .created
            .remove_entry(key)
            .and_then(|(key, created)| self.entries.remove(&(created, key)));
        if let Some((_, Some(owner))) = removed {
            self.wake(owner);
        }
    }

    fn insert(&mut self, found: &KeyValue) {
        let entry = Entry::read(found)
            .map_or((Mode::Writer, None), |entry| (entry.mode, Some(entry.owner)));
        self.created.insert(found.key().to_vec(), found.create_revision());
        self.entries.insert((found.create_revision(), found.key().to_vec()), entry);
    }

    fn replace(&mut self, queue: &[KeyValue], revision: i64, read_at: Instant) {
        (self.entries, self.created) = Default::default();
        queue.iter().for_each(|found| self.insert(found));
        (self.revision, self.read_at) = (revision, Some(read_at));
        self.followers.values().for_each(|changed| changed.notify_one());
    }

    fn apply(&mut self, queue: &str, response: &WatchResponse) {
        let known = self.revision;
        let is_news = |changed: &&KeyValue| {
            changed.mod_revision() > known && changed.key().starts_with(queue.as_bytes())
        };
        for changed in response.events().iter().filter_map(|event| event.kv()).filter(is_news) {
            self.remove(changed.key());
            // Only a deleted key has no create revision. The driver's `event_type` can panic.
            if changed.create_revision() > 0 {
                self.insert(changed);
            }
            self.revision = changed.mod_revision();
        }
        self.holders().for_each(|owner| self.wake(owner));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Waits,
    Holds,
    Gone,
    /// The watch ended with its runtime, so only the server can tell.
    Unwatched,
}

pub(super) struct Follower {
    watch: Arc<QueueWatch>,
    owner: Owner,
    changed: Arc<Notify>,
}

impl Follower {
    /// For the key that was created at `revision`, which was known `at` that time.
    pub(super) fn position(&self, revision: i64, at: Instant) -> Position {
        let state = self.watch.0.lock();
        let mut same_revision = state
            .entries
            .range((revision, Vec::new())..)
            .take_while(|((created, _), _)| *created == revision);
        // After a restore the revision may not come back, so a later read counts too.
        let is_reflected = state.revision >= revision || state.read_at > Some(at);
        match same_revision.any(|(_, (_, owner))| *owner == Some(self.owner)) {
            _ if state.stopped => Position::Unwatched,
            true if state.holders().any(|owner| owner == self.owner) => Position::Holds,
            false if is_reflected => Position::Gone,
            _ => Position::Waits,
        }
    }

    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let followers = &mut self.watch.0.lock().followers;
        if followers.get(&self.owner).is_some_and(|changed| Arc::ptr_eq(changed, &self.changed)) {
            followers.remove(&self.owner);
        }
    }
}

struct Watcher {
    shared: Arc<Shared>,
    queue: Arc<str>,
    watch: Arc<QueueWatch>,
}

impl Watcher {
    async fn run(self) {
        let follow = async {
            loop {
                let Err(error) = self.follow_events().await;
                tracing::debug!(%error, "a watch failed; reading its queue again");
                sleep(RETRY_PAUSE.mul_f64(rand::random_range(1.0..3.0))).await;
                // Reading serves the waiters meanwhile, and logs in again if the token has expired.
                // A queue that may not be read is not watched: the refusal would end all watches.
                while self.read().await.is_err() || self.shared.stream.is_suspended() {
                    sleep(self.reread_interval()).await;
                }
            }
        };
        let idle = async {
            while !self.stop_if_idle() {
                sleep(TICK).await;
            }
        };
        tokio::select! { () = follow => {}, () = idle => {} }
    }

    fn stop_if_idle(&self) -> bool {
        let mut watches = self.shared.by_queue.lock();
        let mut state = self.watch.0.lock();
        state.stopped = !std::mem::take(&mut state.followed_lately) && state.followers.is_empty();
        if state.stopped {
            watches.remove(&self.queue);
        }
        state.stopped
    }

    /// Watches from now and reads afterwards. Watching from a past revision would lag by up to
    /// 100 ms, and would miss a delete at which etcd has just compacted.
    async fn follow_events(&self) -> Result<Infallible> {
        let mut watch = self.shared.stream.watch(&self.queue).await?;
        self.read().await?;
        loop {
            match timeout(self.reread_interval(), watch.next()).await {
                Ok(response) => self.watch.0.lock().apply(&self.queue, &response?),
                Err(_) => self.read().await?,
            }
        }
    }

    fn reread_interval(&self) -> Duration {
        TICK * (1 + self.shared.by_queue.lock().len() / REREADS_PER_TICK).min(100) as u32
    }

    async fn read(&self) -> Result<()> {
        let asked = Instant::now();
        let queue = self.shared.lookups.queue(self.queue.to_string(), REQUEST_TIMEOUT).await?;
        self.watch.0.lock().replace(&queue.keys, queue.revision, asked);
        Ok(())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut watches = self.shared.by_queue.lock();
        let mut state = self.watch.0.lock();
        if !std::mem::replace(&mut state.stopped, true) {
            watches.remove(&self.queue);
            state.followers.values().for_each(|changed| changed.notify_one());
        }
    }
}
