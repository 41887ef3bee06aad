//! What holds for every txn that carries the calls of many.

use futures_util::future::join_all;
use leasehold::{Error, ErrorKind, Result};

/// etcd's default limit is 128 operations, outer and inner together.
pub(super) const MAX_TXN_CALLS: usize = 120;

/// Sends `calls` as one txn, and each alone if that is refused: one denied name, or a batch past the
/// server's limits, must not fail the others.
pub(super) async fn together_or_alone<'a, C, R, F>(
    calls: &'a [C],
    send: impl Fn(&'a [C]) -> F,
) -> Result<Vec<Result<R>>>
where
    F: Future<Output = Result<Vec<R>>>,
{
    match send(calls).await {
        Err(error)
            if calls.len() > 1
                && matches!(error.kind(), ErrorKind::Denied | ErrorKind::Invalid) =>
        {
            let only_reply = |replies: Result<Vec<R>>| {
                replies?.pop().ok_or_else(|| Error::unreadable("a reply from etcd"))
            };
            let alone = Vec::from_iter(calls.chunks(1).map(send));
            Ok(join_all(alone).await.into_iter().map(only_reply).collect())
        }
        replies => Ok(replies?.into_iter().map(Ok).collect()),
    }
}
