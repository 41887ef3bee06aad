//! Checks of the limits that etcd's flags set. etcd does not tell them, so each is tried out.

use std::time::Duration;

use etcd_client::{Client, Compare, CompareOp, Txn};
use futures_util::future::join_all;
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Namespace};

use super::{Judgement, Part};
use crate::cluster::Cluster;

/// With fewer, a busy client's requests wait several round trips for a stream.
const ENOUGH_STREAMS: usize = 16;
const DEFAULT_TXN_OPS: usize = 128;
/// A read is refused only at 512 KiB above `--max-request-bytes`. This passes if the flag leaves
/// room for a store's 1 MiB of values and their keys.
const READ_BYTES: usize = (1024 + 128 + 512) << 10;
const DEFAULT_LEAST_TTL: Duration = Duration::from_secs(2);

/// Every account may read this key.
fn layout_key(part: Part, namespace: &Namespace) -> String {
    let part = if part == Part::Store { "store" } else { "backend" };
    format!("{}layout/{part}", namespace.key_prefix())
}

/// It uses the connection's streams up, so `cluster` must be one of its own.
pub(super) async fn streams(
    cluster: &Cluster,
    part: Part,
    namespace: &Namespace,
    timeout: Duration,
) -> Judgement {
    // After one answer the client knows the limit, and holds further streams back.
    cluster.txn(Txn::new(), timeout).await?;
    let open = |client: &Client| {
        let (mut watches, key) = (client.watch_client(), layout_key(part, namespace));
        async move { watches.watch(key, None).await }
    };
    let mut streams = join_all((0..ENOUGH_STREAMS).map(|_| cluster.call(timeout, open))).await;
    let count = streams.iter().flatten().count();
    Ok(match streams.pop() {
        Some(Err(error)) if count == 0 => return Err(error),
        _ if count < ENOUGH_STREAMS => (
            Verdict::Warning,
            format!(
                "a connection gets only {count}, so requests wait for each other: raise --max-concurrent-streams"
            ),
        ),
        _ => (Verdict::Passed, format!("a connection gets {ENOUGH_STREAMS} or more")),
    })
}

pub(super) async fn requests(
    cluster: &Cluster,
    part: Part,
    namespace: &Namespace,
    timeout: Duration,
) -> Judgement {
    let compare =
        |bytes| Compare::value(layout_key(part, namespace), CompareOp::Equal, vec![0; bytes]);
    let mut trials = vec![(vec![compare(1); DEFAULT_TXN_OPS], "--max-txn-ops")];
    if part == Part::Store {
        trials.push((vec![compare(READ_BYTES)], "--max-request-bytes"));
    }
    let mut low = Vec::new();
    for (compares, flag) in trials {
        match cluster.txn(Txn::new().when(compares), timeout).await {
            Err(error) if error.kind() == ErrorKind::Invalid => low.push(flag),
            reply => drop(reply?),
        }
    }
    if low.is_empty() {
        return Ok((Verdict::Passed, "the largest batch fits".to_owned()));
    }
    let effect = match part {
        Part::Backend => "locks cannot share requests",
        Part::Store => "large batches are refused",
    };
    Ok((Verdict::Warning, format!("{effect}: raise {} to the default", low.join(" and "))))
}

/// The trial lease carries no key, and expires by itself.
pub(super) async fn leases(cluster: &Cluster, timeout: Duration) -> Judgement {
    let (lease, least_ttl) = cluster.grant(1, timeout).await?;
    if let Err(error) = cluster.keep_alive(lease, timeout).await {
        let fix = "grpc-proxy cannot renew leases with authentication on, so list the members";
        return Ok((Verdict::Fault, format!("one could not be renewed: {error}; {fix}")));
    }
    Ok(if least_ttl > DEFAULT_LEAST_TTL {
        (
            Verdict::Warning,
            format!(
                "a dead holder keeps its lock for {least_ttl:?} whatever its TTL: lower --election-timeout"
            ),
        )
    } else {
        (Verdict::Passed, format!("they are renewed, and last {least_ttl:?} or more"))
    })
}
