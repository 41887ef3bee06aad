//! The txns that change a name's keys, or remove the name.

use std::time::Duration;

use etcd_client::{Txn, TxnResponse};
use leasehold::adapter::{Lane, Removal, View, Write, Written};
use leasehold::{Batch, Fence, Result, Version};

use super::agenda::Agenda;
use super::changes::{MAX_SHARED_BYTES, MAX_SHARED_OPERATIONS};
use super::record::{Record, revision_of};
use super::requests::{Requests, admitted, contended, doubt_if_applied};
use crate::keys::revision;

/// The most operations that the fence, the head and the index add to a branch of a write's txn.
const OWN_OPERATIONS: usize = 4;

pub(super) async fn write(
    requests: &Requests,
    fence: &Fence,
    lane: Option<Lane>,
    write: Write<'_>,
    timeout: Duration,
) -> Result<Written> {
    fence.require_writer()?;
    let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
    requests.check_layout(view.namespace(), false, timeout).await?;
    let old_state = match write.batch.state() {
        Some(_) => Some(Box::pin(requests.state(view, timeout)).await?),
        None => None,
    };
    let txn = || {
        let (mut when, mut then) = record.write(lane, write);
        if write.batch.agenda().len() > 0 {
            then.extend(Agenda::of(view.namespace()).changes(write.batch));
        }
        if let Some((old, state)) = old_state.as_ref().zip(write.batch.state()) {
            then.extend(record.move_in_index(old.as_ref(), state));
            when.push(record.state_is(old.as_ref()));
        }
        record.guarded(Some(fence), lane, when, then)
    };
    let response = send(requests, view, write, txn, timeout).await;
    match response.and_then(|response| admitted(view, response)).map_err(doubt_if_applied)? {
        Ok(response) => Ok(Written::Applied(Version::new(revision(&response).unsigned_abs()))),
        Err(head) if head.version != write.follows => Ok(Written::Moved(head)),
        Err(_) => match old_state {
            // A write in another lane came between, so the conditions may well hold.
            Some(old)
                if revision_of(&old)
                    != revision_of(&Box::pin(requests.state(view, timeout)).await?) =>
            {
                Err(contended())
            }
            _ => Ok(Written::Conflict),
        },
    }
}

pub(super) async fn post(
    requests: &Requests,
    view: View<'_>,
    batch: &Batch,
    timeout: Duration,
) -> Result<bool> {
    requests.check_layout(view.namespace(), false, timeout).await?;
    let txn = || {
        let (when, mut then) = Record::of(view).batch(batch);
        then.extend(Agenda::of(view.namespace()).changes(batch));
        Txn::new().when(when).and_then(then)
    };
    let response = send(requests, view, Write::new(batch, 0, &[]), txn, timeout).await;
    Ok(response.map_err(doubt_if_applied)?.succeeded())
}

/// Sends the `txn` of `write`, with those of other names if it is small.
async fn send(
    requests: &Requests,
    view: View<'_>,
    write: Write<'_>,
    txn: impl Fn() -> Txn,
    timeout: Duration,
) -> Result<TxnResponse> {
    let (operations, bytes) = size(&Record::of(view), write);
    if operations <= MAX_SHARED_OPERATIONS && bytes <= MAX_SHARED_BYTES {
        return requests.change(view.name(), bytes, write.is_urgent, txn, timeout).await;
    }
    requests.cluster.txn(txn(), timeout).await
}

/// The operations of a write's txn, and roughly its bytes.
fn size(record: &Record<'_>, Write { batch, receipts, .. }: Write<'_>) -> (usize, usize) {
    let operations =
        batch.conditions().len() + batch.changes().len() + batch.agenda().len() + OWN_OPERATIONS;
    let keys = batch.conditions().map(|(key, _)| key).chain(batch.changes().map(|(key, _)| key));
    let prefixes = (operations + OWN_OPERATIONS) * record.data("").len();
    (
        operations,
        prefixes + keys.map(str::len).sum::<usize>() + batch.value_bytes() + receipts.len(),
    )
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
