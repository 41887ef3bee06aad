//! The batches and the subscription that the locks of one namespace share.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Batcher, Keyspace, LayoutCheck};
use leasehold::{Name, Namespace, Result};

use super::ops::{Op, Ops, Reply};
use super::subject::{LockKeys, Subject};
use super::wakeups::Wakeups;
use crate::connection::{ConnectionKind, Router};
use crate::layout::LAYOUT;

pub(super) struct Space {
    pub(super) layout: LayoutCheck,
    pub(super) ops: Batcher<Ops>,
    /// Of holders' leases and of waiters' places.
    renewals: Batcher<Ops>,
    /// Only if grants wait for replicas, which releases must not.
    pub(super) grants: Option<Batcher<Ops>>,
    pub(super) wakeups: Arc<Wakeups>,
}

impl Space {
    pub(super) fn new(router: &Router, namespace: &Namespace) -> Self {
        let batcher = |via| {
            Batcher::new(Ops { router: router.clone(), key_prefix: namespace.key_prefix(), via })
        };
        let (ops, renewals) =
            (batcher(ConnectionKind::Commands), batcher(ConnectionKind::Renewals));
        let grants = (router.required_replicas() > 0).then(|| batcher(ConnectionKind::Commands));
        let wakeups = Wakeups::new(router.clone(), &ops.sender().channel_prefix());
        Self {
            layout: LayoutCheck::new(LAYOUT, namespace, "backend"),
            ops,
            renewals,
            grants,
            wakeups,
        }
    }

    pub(super) fn keys(&self, keyspace: &Keyspace, name: &Name) -> LockKeys {
        LockKeys::new(&self.ops.sender().key_prefix, keyspace, name)
    }

    pub(super) async fn apply(
        &self,
        op: Op,
        subject: Arc<Subject>,
        timeout: Duration,
    ) -> Result<Reply> {
        let batcher = match (&op, &self.grants) {
            (Op::Acquire { .. }, Some(grants)) => grants,
            (Op::Renew(_) | Op::Acquire { is_repeated: true, .. }, _) => &self.renewals,
            _ => &self.ops,
        };
        let router = &batcher.sender().router;
        router.check_layout(&self.layout, op.may_grant(), timeout).await?;
        if !router.has_slots() {
            return batcher.call((op, subject), timeout).await;
        }
        // A script stays within one slot, so with slots only the connection coalesces calls.
        batcher.call_alone((op, subject), timeout).await
    }
}
