//! The token floor. A revision cannot be set, so a stored offset is added to it to make a token.

use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use leasehold::{Error, ErrorKind, Result, Token};

use crate::cluster::Cluster;
use crate::keys::{gets, number, revision};

pub(super) fn offset_key(key_prefix: &str) -> String {
    format!("{key_prefix}offset")
}

pub(super) fn offset_is(key_prefix: &str, offset: u64) -> Compare {
    match offset {
        0 => Compare::version(offset_key(key_prefix), CompareOp::Equal, 0),
        _ => Compare::value(offset_key(key_prefix), CompareOp::Equal, offset.to_string()),
    }
}

pub(super) async fn raise(
    cluster: &Cluster,
    key_prefix: &str,
    floor: Token,
    timeout: Duration,
) -> Result<()> {
    let key = offset_key(key_prefix);
    let read = cluster.txn(Txn::new().and_then([TxnOp::get(key.as_str(), None)]), timeout).await?;
    let [found] = gets(&read)?;
    let (offset, needed) =
        (number(found.first())?, floor.get().saturating_sub(revision(&read).unsigned_abs()));
    if offset >= needed {
        return Ok(());
    }
    let raise = Txn::new().when([offset_is(key_prefix, offset)]).and_then([TxnOp::put(
        key,
        needed.to_string(),
        None,
    )]);
    if cluster.txn(raise, timeout).await?.succeeded() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Unavailable, "another client is raising the token floor"))
}
