//! An etcd lease that a client's locks of one TTL share.
//!
//! Sharing saves two commits per lock, but a key on a shared lease does not expire by itself. So
//! every acquire compares the lease's *acquire epoch*, and ending that epoch shuts out an acquire
//! that may still be in the network. Also, the lease is not extended while it carries *orphans*:
//! keys that no ticket will release.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{PutOptions, Txn, TxnOp};
use futures_util::future::try_join_all;
use leasehold::adapter::{Term, in_own_task};
use leasehold::{Error, ErrorKind, Name, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::deletion::Deletion;
use super::numbers::Numbers;
use super::ops::epoch_key;
use super::queue_key::QueueKey;
use super::space::Space;
use crate::errors::Cause;
use crate::keys::revision;

const ORPHANS_PER_ROUND: usize = 1024;
/// When grpc-proxy cannot extend a lease, it answers after 6 s with the time that the lease has left.
/// The driver takes that for a success, so a reply later than this is checked.
const DOUBTFUL_KEEPALIVE: Duration = Duration::from_secs(3);

pub(super) struct Lease {
    pub(super) id: i64,
    rollbacks: u64,
    state: Mutex<State>,
    extending: tokio::sync::Mutex<()>,
    ending_epoch: tokio::sync::Mutex<()>,
}

struct State {
    term: Term,
    retired: bool,
    epoch: i64,
    orphans: Vec<QueueKey>,
    last_deletion: Option<Deletion>,
    numbers_in_use: Numbers,
}

/// An extension this recent serves all who ask, so that many renewals cost one keepalive.
fn is_recent(term: Term) -> bool {
    Instant::now() + term.ttl() / 6 < term.renew_at()
}

impl Lease {
    pub(super) async fn grant(space: &Space, seconds: i64, timeout: Duration) -> Result<Self> {
        let (sent, rollbacks) = (Instant::now(), space.cluster.rollbacks());
        let (id, ttl) = space.cluster.grant(seconds, timeout).await?;
        let (orphans, numbers_in_use, extending, ending_epoch) = Default::default();
        let state = Mutex::new(State {
            term: Term::new(sent, ttl),
            retired: false,
            epoch: 0,
            orphans,
            last_deletion: None,
            numbers_in_use,
        });
        Ok(Self { id, rollbacks, state, extending, ending_epoch })
    }

    pub(super) fn term(&self) -> Term {
        self.state.lock().term
    }

    /// Keeps new acquisitions off this lease.
    pub(super) fn retire(&self) {
        self.state.lock().retired = true;
    }

    /// A restore may have brought back keys that were released, so the lease must run out.
    pub(super) fn predates_rollback(&self, space: &Space) -> bool {
        self.rollbacks != space.cluster.rollbacks()
    }

    pub(super) fn takes_new_keys(&self, space: &Space) -> bool {
        let state = self.state.lock();
        !state.retired && Instant::now() < state.term.deadline() && !self.predates_rollback(space)
    }

    /// `None` if the member says that the lease is gone. A member that was frozen can be wrong in that.
    pub(super) async fn extend(
        self: &Arc<Self>,
        space: &Arc<Space>,
        timeout: Duration,
    ) -> Result<Option<Term>> {
        match self.term() {
            _ if self.predates_rollback(space) => Ok(None),
            term if is_recent(term) => Ok(Some(term)),
            _ => {
                let (lease, space) = (Arc::clone(self), Arc::clone(space));
                let keep_alive = async move { lease.keep_alive(&space, timeout).await };
                in_own_task(keep_alive).await.map_err(Error::without_doubt)
            }
        }
    }

    async fn keep_alive(
        self: &Arc<Self>,
        space: &Arc<Space>,
        timeout: Duration,
    ) -> Result<Option<Term>> {
        let _extending = self.extending.lock().await;
        if is_recent(self.term()) {
            return Ok(Some(self.term()));
        }
        let last_deletion = self.state.lock().last_deletion.clone();
        if let Some(deletion) = last_deletion
            && deletion.was_undone(&space.urgent, timeout).await?
        {
            space.cluster.saw_rollback(self.rollbacks);
            return Ok(None);
        }
        self.remove_orphans(space, timeout).await?;
        let sent = Instant::now();
        let term = Term::new(sent, self.term().ttl());
        match space.urgent.keep_alive(self.id, timeout).await {
            Ok(()) => {}
            Err(error) if Cause::of(&error) == Some(Cause::LeaseNotFound) => {
                self.retire();
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        if sent.elapsed() > DOUBTFUL_KEEPALIVE {
            self.check_lasts_until(sent + term.ttl(), space, timeout).await?;
        }
        self.state.lock().term = term;
        Ok(Some(term))
    }

    async fn check_lasts_until(
        &self,
        end: Instant,
        space: &Space,
        timeout: Duration,
    ) -> Result<()> {
        let asked = Instant::now();
        let remaining = space.urgent.time_to_live(self.id, timeout).await?;
        // etcd rounds down to whole seconds.
        if remaining + Duration::from_secs(1) >= end.saturating_duration_since(asked) {
            return Ok(());
        }
        let message = "a keepalive was answered, but has not extended its etcd lease; \
                       if the URL leads to grpc-proxy, list the members instead";
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    pub(super) fn saw_deletion(&self, deletion: Deletion) {
        let last = &mut self.state.lock().last_deletion;
        if last.as_ref().is_none_or(|last| last.revision < deletion.revision) {
            *last = Some(deletion);
        }
    }

    pub(super) fn adopt_orphan(&self, key: QueueKey) {
        self.state.lock().orphans.push(key);
    }

    async fn remove_orphans(self: &Arc<Self>, space: &Arc<Space>, timeout: Duration) -> Result<()> {
        loop {
            // They stay on the list until they are gone, in case this future is dropped.
            let orphans: Vec<QueueKey> =
                self.state.lock().orphans.iter().take(ORPHANS_PER_ROUND).cloned().collect();
            if orphans.is_empty() {
                return Ok(());
            }
            try_join_all(orphans.iter().map(|orphan| orphan.remove(space, self, timeout))).await?;
            self.state.lock().orphans.drain(..orphans.len());
            orphans.iter().for_each(|orphan| self.free_number(orphan.name(), orphan.number));
        }
    }

    pub(super) fn epoch(&self) -> i64 {
        self.state.lock().epoch
    }

    pub(super) fn saw_epoch(&self, epoch: i64) {
        self.state.lock().epoch = epoch;
    }

    /// Makes sure that no acquire that was sent in `epoch` can apply from now on.
    pub(super) async fn end_epoch(
        self: &Arc<Self>,
        space: &Arc<Space>,
        epoch: i64,
        timeout: Duration,
    ) -> Result<()> {
        let (lease, space) = (Arc::clone(self), Arc::clone(space));
        in_own_task(async move { lease.move_epoch_past(&space, epoch, timeout).await }).await
    }

    async fn move_epoch_past(&self, space: &Space, epoch: i64, timeout: Duration) -> Result<()> {
        let _ending = self.ending_epoch.lock().await;
        if self.epoch() > epoch {
            return Ok(());
        }
        let put = TxnOp::put(
            epoch_key(&space.key_prefix, self.id),
            "",
            Some(PutOptions::new().with_lease(self.id)),
        );
        match space.cluster.txn(Txn::new().and_then([put]), timeout).await {
            Ok(response) => self.saw_epoch(revision(&response)),
            Err(error) if Cause::of(&error) == Some(Cause::LeaseNotFound) => self.retire(),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// A number for a key of this lease under `name`, and how many others it has there.
    pub(super) fn take_number(&self, name: &Name) -> (u32, usize) {
        self.state.lock().numbers_in_use.take(name)
    }

    pub(super) fn free_number(&self, name: &Name, number: Option<u32>) {
        if let Some(number) = number {
            self.state.lock().numbers_in_use.free(name, number);
        }
    }
}
