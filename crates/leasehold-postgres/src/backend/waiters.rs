//! The acquisitions of one backend that can be woken, and what those that wait are waiting for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use leasehold::adapter::{Keyspace, Request};
use leasehold::{Name, Owner, Token};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(super) struct Waiters {
    /// Stored with each entry. It names the channel of this backend.
    pub(super) client: i64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bells: HashMap<Owner, Arc<Bell>>,
    places: HashMap<Owner, (Awaited, Token)>,
    lines: HashMap<Awaited, BTreeSet<(Token, Owner)>>,
}

/// A lock, or a place among the first `permits` members of a semaphore.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Awaited {
    pub(super) keyspace: Keyspace,
    pub(super) name: Name,
    pub(super) permits: Option<u32>,
}

impl Awaited {
    pub(super) fn lock(request: &Request) -> Self {
        Self { keyspace: request.keyspace.clone(), name: request.name.clone(), permits: None }
    }

    pub(super) fn permit(request: &Request) -> Self {
        Self { permits: request.permits, ..Self::lock(request) }
    }
}

#[derive(Default)]
pub(super) struct Bell {
    ring: Notify,
    granted: AtomicU64,
}

impl Bell {
    /// Returns at once if it has rung since the last call.
    pub(super) async fn rung(&self) {
        self.ring.notified().await;
    }

    pub(super) fn has_granted(&self, token: Token) -> bool {
        self.granted.load(SeqCst) == token.get()
    }

    /// With 0 it grants nothing, and only asks for another look.
    fn ring(&self, granted: u64) {
        self.granted.fetch_max(granted, SeqCst);
        self.ring.notify_one();
    }
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self { client: rand::random::<i64>() & i64::MAX, state: Mutex::default() }
    }

    pub(super) fn add(&self, owner: Owner) -> Arc<Bell> {
        Arc::clone(self.state.lock().bells.entry(owner).or_default())
    }

    pub(super) fn remove(&self, owner: Owner) {
        let mut state = self.state.lock();
        state.bells.remove(&owner);
        state.leave_line(owner);
    }

    pub(super) fn watch(&self, owner: Owner, awaited: Awaited, token: Token) {
        let mut state = self.state.lock();
        state.leave_line(owner);
        state.lines.entry(awaited.clone()).or_default().insert((token, owner));
        state.places.insert(owner, (awaited, token));
    }

    pub(super) fn stop_watching(&self, owner: Owner) {
        self.state.lock().leave_line(owner);
    }

    pub(super) fn awaited(&self) -> Vec<Awaited> {
        self.state.lock().lines.keys().cloned().collect()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.state.lock().lines.is_empty()
    }

    /// Passes on the server's `OWNER TOKEN`.
    pub(super) fn tell(&self, news: &str) {
        let parts = news.split_once(' ');
        if let Some((Ok(owner), Ok(token))) = parts.map(|it| (it.0.parse(), it.1.parse())) {
            self.state.lock().wake(owner, token);
        }
    }

    /// Wakes those whose tokens are up to `last_in_turn`, and tells whether there were any. `holder`
    /// has been granted the lock. The others have to ask.
    pub(super) fn call(&self, awaited: &Awaited, last_in_turn: u64, holder: u64) -> bool {
        let mut state = self.state.lock();
        let line = state.lines.get(awaited).into_iter().flatten().copied();
        let called = Vec::from_iter(line.take_while(|(token, _)| token.get() <= last_in_turn));
        for (token, owner) in &called {
            state.wake(*owner, if token.get() == holder { holder } else { 0 });
        }
        !called.is_empty()
    }
}

impl State {
    fn wake(&mut self, owner: Owner, granted: u64) {
        self.leave_line(owner);
        self.bells.get(&owner).inspect(|bell| bell.ring(granted));
    }

    fn leave_line(&mut self, owner: Owner) {
        let Some((awaited, token)) = self.places.remove(&owner) else { return };
        let Some(line) = self.lines.get_mut(&awaited) else { return };
        line.remove(&(token, owner));
        if line.is_empty() {
            self.lines.remove(&awaited);
        }
    }
}
