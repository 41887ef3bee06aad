//! The txns of a claim.

use std::time::Duration;

use etcd_client::{Txn, TxnResponse};
use leasehold::adapter::{Claimed, Head, View};
use leasehold::{Fence, Mode, Result};

use super::record::{Record, Snapshot, value};
use super::requests::{Requests, contended};
use crate::batch::{nested, unreadable};
use crate::keys::all_gets;

/// How often one attempt starts over after a concurrent change before it leaves that to a retry.
const MAX_RACES: usize = 8;
/// How many keys the txn of a writer's claim names.
const KEYS_IN_A_CLAIM: usize = 13;

/// Reads `key` too, unless it takes more than one txn.
pub(super) async fn claim(
    requests: &Requests,
    fence: &Fence,
    key: Option<&str>,
    timeout: Duration,
) -> Result<Claimed> {
    requests.check_layout(fence.namespace(), true, timeout).await?;
    let record = Record::of(View::fenced(fence));
    if fence.mode() == Mode::Writer {
        let bytes = KEYS_IN_A_CLAIM * record.data(key.unwrap_or_default()).len();
        let txn = || record.outrank(fence, key);
        let response = requests.change(fence.name(), bytes, false, txn, timeout).await?;
        if let Some(claimed) = outranked(response, key.is_some())? {
            return Ok(claimed);
        }
    }
    Box::pin(read_and_raise(requests, &record, fence, timeout)).await.map(Claimed::unread)
}

/// Reads the reply to [`Record::outrank`]. `None` if it has changed nothing.
fn outranked(mut response: TxnResponse, has_read: bool) -> Result<Option<Claimed>> {
    if !response.succeeded() {
        let unmarked = nested(response)?.pop().ok_or_else(unreadable)?;
        let Some(pruned) = nested(unmarked)?.pop().filter(|pruned| !pruned.succeeded()) else {
            return Ok(None);
        };
        response = pruned;
    }
    let mut found = all_gets(&response).into_iter().map(|mut found| found.pop().map(value));
    let head = Head::of_lane(found.next().ok_or_else(unreadable)?);
    Ok(Some(match has_read {
        true => Claimed::new(head, found.next().ok_or_else(unreadable)?),
        false => Claimed::unread(head),
    }))
}

/// Applies `Mark::claim` itself, which also knows a claim that is sent again, and the token to beat.
async fn read_and_raise(
    requests: &Requests,
    record: &Record<'_>,
    fence: &Fence,
    timeout: Duration,
) -> Result<Head> {
    let mut txn = Txn::new().and_then(record.snapshot(None));
    for _ in 0..MAX_RACES {
        let snapshot = Snapshot::read(&requests.cluster.txn(txn, timeout).await?)?;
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
