//! What holds for every txn that carries the calls of many.

use std::time::Duration;

use etcd_client::proto::PbTxnOpResponse;
use etcd_client::{GetResponse, Txn, TxnOp, TxnResponse};
use leasehold::adapter::{BatchSender, Batcher, in_own_task};
use leasehold::{Error, ErrorKind, Result};

use crate::cluster::Cluster;
use crate::errors::Cause;
use crate::keys::revision;

/// etcd's default limit is 128 operations, outer and inner together.
pub(crate) const MAX_TXN_CALLS: usize = 120;

/// Sends the call that `make` gives with others, and a second one alone if their txn is refused. So no
/// copy has to be kept of each.
pub(crate) async fn together_or_alone<S: BatchSender<Reply = Option<T>>, T: Send + 'static>(
    batcher: &Batcher<S>,
    make: impl Fn() -> S::Call,
    timeout: Duration,
) -> Result<T> {
    if let Some(reply) = batcher.call(make(), timeout).await? {
        return Ok(reply);
    }
    let (batcher, call) = (batcher.clone(), make());
    // A caller that stops polling must not keep one of the cluster's turns.
    let alone = in_own_task(async move { batcher.call_alone(call, timeout).await });
    alone.await?.ok_or_else(unreadable)
}

/// The replies to `count` calls, or `None` for each if they must be sent alone: one denied name, or a
/// batch past the server's limits, must not fail the others.
pub(crate) fn shared_out<T>(
    count: usize,
    replies: Result<Vec<T>>,
) -> Result<Vec<Result<Option<T>>>> {
    match replies {
        Err(error)
            if count > 1 && matches!(error.kind(), ErrorKind::Denied | ErrorKind::Invalid) =>
        {
            Ok((0..count).map(|_| Ok(None)).collect())
        }
        Ok(replies) if replies.len() != count => Err(unreadable()),
        replies => Ok(replies?.into_iter().map(|reply| Ok(Some(reply))).collect()),
    }
}

/// The replies to the txns that were nested in one, each with its revision.
pub(crate) fn nested(response: TxnResponse) -> Result<Vec<TxnResponse>> {
    let header = response.0.header;
    let inner = response.0.responses.into_iter().map(|operation| match operation.response {
        Some(PbTxnOpResponse::ResponseTxn(mut inner)) => {
            inner.header.clone_from(&header);
            Ok(TxnResponse(inner))
        }
        _ => Err(unreadable()),
    });
    inner.collect()
}

pub(crate) fn unreadable() -> Error {
    Error::unreadable("a reply from etcd")
}

/// Reads in shared txns. They are not nested, since etcd commits a txn that has nested ones even if it
/// only reads.
pub(crate) struct Gets {
    pub(crate) cluster: Cluster,
    pub(crate) reply_bytes: usize,
}

/// What each get of one call has found, at `revision`.
pub(crate) struct Found {
    pub(crate) gets: Vec<GetResponse>,
    pub(crate) revision: i64,
}

impl BatchSender for Gets {
    type Call = Vec<TxnOp>;
    type Reply = Option<Found>;

    const MAX_CALLS: usize = MAX_TXN_CALLS;
    const MAX_IN_FLIGHT: usize = 4;
    const MAY_SEND_INLINE: bool = true;

    fn fits(batch: &[Vec<TxnOp>], next: &Vec<TxnOp>) -> bool {
        batch.iter().map(Vec::len).sum::<usize>() + next.len() <= MAX_TXN_CALLS
    }

    async fn send(
        &self,
        batch: Vec<Vec<TxnOp>>,
        timeout: Duration,
    ) -> Result<Vec<Result<Option<Found>>>> {
        let sizes = Vec::from_iter(batch.iter().map(Vec::len));
        let txn = Txn::new().and_then(Vec::from_iter(batch.into_iter().flatten()));
        let response = match self.cluster.txn_within(txn, self.reply_bytes, timeout).await {
            Err(error) if sizes.len() > 1 && Cause::of(&error) == Some(Cause::ReplyTooLarge) => {
                return Ok(sizes.iter().map(|_| Ok(None)).collect());
            }
            response => response.map_err(Error::without_doubt),
        };
        shared_out(sizes.len(), response.and_then(|response| split(response, &sizes)))
    }
}

fn split(response: TxnResponse, sizes: &[usize]) -> Result<Vec<Found>> {
    let revision = revision(&response);
    let mut gets = response.0.responses.into_iter().map(|operation| match operation.response {
        Some(PbTxnOpResponse::ResponseRange(get)) => Some(GetResponse(get)),
        _ => None,
    });
    let found = |size: &usize| {
        let gets = (0..*size).map(|_| gets.next().flatten()).collect::<Option<_>>();
        Ok(Found { gets: gets.ok_or_else(unreadable)?, revision })
    };
    sizes.iter().map(found).collect()
}
