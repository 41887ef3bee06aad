//! The floors of a namespace. Versions are revisions, which only writes can raise.

use std::time::Duration;

use etcd_client::{Txn, TxnOp};
use futures_util::future::try_join_all;
use leasehold::adapter::Floors;
use leasehold::{Error, Namespace, Result};

use super::record::{prune_floor, raise_prune_floor};
use super::requests::Requests;
use crate::keys::{gets, number, revision};

/// They take minutes, and stay in etcd's history until it is compacted.
const MAX_EMPTY_WRITES: u64 = 1_000_000;
const WRITES_AT_ONCE: u64 = 128;

pub(super) async fn read(
    requests: &Requests,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Floors> {
    let (token, revision) = prune_floor_and_revision(requests, namespace, timeout).await?;
    Ok(if token == 0 { Floors::default() } else { Floors::new(token, revision) })
}

async fn prune_floor_and_revision(
    requests: &Requests,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<(u64, u64)> {
    requests.check_layout(namespace, false, timeout).await?;
    let get = Txn::new().and_then([TxnOp::get(prune_floor(&namespace.key_prefix()), None)]);
    let response = requests.cluster.txn(get, timeout).await?;
    let [found] = gets(&response)?;
    Ok((number(found.first())?, revision(&response).unsigned_abs()))
}

pub(super) async fn raise(
    requests: &Requests,
    namespace: &Namespace,
    floors: Floors,
    timeout: Duration,
) -> Result<bool> {
    requests.check_layout(namespace, true, timeout).await?;
    let (cluster, key_prefix) = (&requests.cluster, namespace.key_prefix());
    let (token, revision) = prune_floor_and_revision(requests, namespace, timeout).await?;
    let behind = floors.version.saturating_sub(revision);
    if behind > MAX_EMPTY_WRITES {
        return Err(Error::invalid(format!(
            "etcd is at revision {revision}, too far below the version {} in the export: raise it with \
             `etcdutl snapshot restore --bump-revision`, or import with --restart-versions",
            floors.version
        )));
    }
    if token < floors.token {
        cluster.txn(raise_prune_floor(&key_prefix, floors.token), timeout).await?;
    }
    if behind == 0 {
        return Ok(true);
    }
    // No name starts so, and every account of a store may write there.
    let key = key_prefix + "head/\u{1f}revision";
    let write = |op| cluster.txn(Txn::new().and_then([op]), timeout);
    let writes = (0..behind.min(WRITES_AT_ONCE)).map(|_| write(TxnOp::put(key.as_str(), "", None)));
    try_join_all(writes).await?;
    write(TxnOp::delete(key.as_str(), None)).await.map(|_| behind <= WRITES_AT_ONCE)
}
