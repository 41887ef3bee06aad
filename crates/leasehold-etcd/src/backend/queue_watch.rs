//! A copy of one contended queue, kept by one standing watch, from which all of a client's waiters
//! learn their turn without reading again.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use leasehold::{Owner, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::lookups::Lookups;
use super::queue_copy::{Position, QueueCopy};
use crate::watch_stream::{REQUEST_TIMEOUT, WatchStream};

/// Those in a longer queue rely on its watch alone, since each reading it would cost its square.
pub(super) const LONG_QUEUE: usize = 16;
/// While its length and its first key stay the same, a long queue is read only this often.
const LONG_REREAD_INTERVAL: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(400);
/// How long after a read that shows a change the watch may take to report it.
const WATCH_LAG: Duration = Duration::from_millis(200);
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
        self.0.by_queue.lock().get(queue).map_or(0, |watch| watch.0.lock().copy.len())
    }

    /// Follows `queue` for `owner` until the result is dropped.
    pub(super) fn follow(&self, queue: &Arc<str>, owner: Owner) -> Follower {
        let mut watches = self.0.by_queue.lock();
        let is_new = !watches.contains_key(queue);
        let watch = Arc::clone(watches.entry(Arc::clone(queue)).or_default());
        let changed = Arc::new(Notify::new());
        let mut state = watch.0.lock();
        state.copy.followers.insert(owner, Arc::clone(&changed));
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
    copy: QueueCopy,
    followed_lately: bool,
    stopped: bool,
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
        if state.stopped {
            Position::Unwatched
        } else {
            state.copy.position(self.owner, revision, at)
        }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.watch.0.lock().stopped
    }

    pub(super) fn look<T>(&self, at: impl FnOnce(&QueueCopy) -> T) -> T {
        at(&self.watch.0.lock().copy)
    }

    /// From now on, coming among the first `permits` entries is a change.
    pub(super) fn wake_among_first(&self, permits: usize) {
        self.watch.0.lock().copy.permits = permits;
    }

    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let followers = &mut self.watch.0.lock().copy.followers;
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
        state.stopped =
            !std::mem::take(&mut state.followed_lately) && state.copy.followers.is_empty();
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
            let response = match timeout(self.reread_interval(), watch.next()).await {
                Ok(response) => Some(response),
                Err(_) => match self.looks_unchanged().await? {
                    Some(true) => continue,
                    // The change may have come just now, and then the watch is not broken.
                    Some(false) => timeout(WATCH_LAG, watch.next()).await.ok(),
                    None => None,
                },
            };
            match response {
                Some(response) => self.watch.0.lock().copy.apply(&self.queue, &response?),
                None => self.read().await?,
            }
        }
    }

    /// Tells without reading it whole. `None` if the queue is short, or is due to be read whole.
    async fn looks_unchanged(&self) -> Result<Option<bool>> {
        let outline = |copy: &QueueCopy| {
            let is_recent = copy.read_at?.elapsed() < LONG_REREAD_INTERVAL;
            Some((copy.len(), copy.first()?.clone()))
                .filter(|_| is_recent && copy.len() > LONG_QUEUE)
        };
        let Some((length, (created, key))) = outline(&self.watch.0.lock().copy) else {
            return Ok(None);
        };
        let (count, first) =
            self.shared.lookups.outline(&self.queue, &key, REQUEST_TIMEOUT).await?;
        Ok(Some(usize::try_from(count) == Ok(length) && first == Some(created)))
    }

    fn reread_interval(&self) -> Duration {
        TICK * (1 + self.shared.by_queue.lock().len() / REREADS_PER_TICK).min(100) as u32
    }

    async fn read(&self) -> Result<()> {
        let asked = Instant::now();
        let queue = self.shared.lookups.queue(self.queue.to_string(), REQUEST_TIMEOUT).await?;
        self.watch.0.lock().copy.replace(&queue.keys, queue.revision, asked);
        Ok(())
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut watches = self.shared.by_queue.lock();
        let mut state = self.watch.0.lock();
        if !std::mem::replace(&mut state.stopped, true) {
            watches.remove(&self.queue);
            state.copy.wake_all();
        }
    }
}
