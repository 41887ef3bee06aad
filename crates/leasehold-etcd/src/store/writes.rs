//! The txns that change a name: a claim, a write, and its removal.

use std::time::Duration;

use etcd_client::Txn;
use leasehold::adapter::{Head, Lane, Removal, View, Write, Written};
use leasehold::{Error, ErrorKind, Fence, Result, Version};

use super::record::{Record, Snapshot, revision_of};
use super::requests::{Requests, doubt_if_applied};
use crate::keys::revision;

/// How often one attempt starts over after a concurrent change before it leaves that to a retry.
const MAX_RACES: usize = 8;

pub(super) async fn claim(requests: &Requests, fence: &Fence, timeout: Duration) -> Result<Head> {
    requests.check_layout(fence.namespace(), true, timeout).await?;
    let (record, mut txn) = (Record::of(View::fenced(fence)), Txn::new());
    txn = txn.and_then(record.snapshot(None));
    for _ in 0..MAX_RACES {
        let snapshot = Snapshot::read(&requests.txn(txn, timeout).await?)?;
        let raised = snapshot.mark.claim(fence)?;
        if raised == snapshot.mark {
            return Ok(snapshot.head);
        }
        // Either way the next round sees the mark and the head as this txn left them.
        let raise = [&record.put_mark(raised)[..], &record.snapshot(None)].concat();
        txn = Txn::new()
            .when(record.claimable(&snapshot, fence))
            .and_then(raise)
            .or_else(record.snapshot(None));
    }
    Err(contended())
}

pub(super) async fn write(
    requests: &Requests,
    fence: &Fence,
    lane: Option<Lane>,
    write: Write<'_>,
    timeout: Duration,
) -> Result<Written> {
    fence.require_writer()?;
    let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
    let (mut when, mut then) = record.write(lane, write);
    let mut old_state = None;
    if let Some(state) = write.batch.state() {
        let old = old_state.insert(requests.state(view, timeout).await?);
        then.extend(record.move_in_index(old.as_ref(), state));
        when.push(record.state_is(old.as_ref()));
    }
    let response = requests.guarded(view, lane, when, then, timeout).await;
    match response.map_err(doubt_if_applied)? {
        Ok(response) => Ok(Written::Applied(Version::new(revision(&response).unsigned_abs()))),
        Err(head) if head.version != write.follows => Ok(Written::Moved(head)),
        Err(_) => match old_state {
            // A write in another lane came between, so the conditions may well hold.
            Some(old)
                if revision_of(&old) != revision_of(&requests.state(view, timeout).await?) =>
            {
                Err(contended())
            }
            _ => Ok(Written::Conflict),
        },
    }
}

pub(super) async fn prune(requests: &Requests, fence: &Fence, timeout: Duration) -> Result<()> {
    fence.require_writer()?;
    let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
    let state = requests.state(view, timeout).await?;
    let when = vec![record.state_is(state.as_ref())];
    let then = record.remove(state.as_ref(), fence.token().get());
    requests.guarded(view, None, when, then, timeout).await?.map(drop).map_err(|_| contended())
}

pub(super) async fn remove(
    requests: &Requests,
    removal: Removal<'_>,
    timeout: Duration,
) -> Result<bool> {
    let view = View::unfenced(removal.namespace, removal.name);
    let (record, state) = (Record::of(view), requests.state(view, timeout).await?);
    let mut when = record.mark_is(removal.mark);
    when.push(record.state_is(state.as_ref()));
    when.extend(removal.only_if_empty.then(|| record.is_empty()));
    let then = record.remove(state.as_ref(), removal.mark.highest());
    Ok(requests.guarded(view, None, when, then, timeout).await?.is_ok())
}

fn contended() -> Error {
    Error::new(ErrorKind::Unavailable, "other clients keep changing this name")
}
