//! Inspecting the cluster's health and settings, and removing a scratch namespace.

mod limits;
mod members;

use std::time::Duration;

use etcd_client::{AlarmAction, AlarmType, Client, DeleteOptions, GetOptions, Txn, TxnOp};
use leasehold::adapter::{Finding, Verdict};
use leasehold::{Namespace, Result};

use crate::cluster::Cluster;
use crate::errors::Cause;
use crate::keys::revision;

/// Up to this many revisions, a history that has not been compacted says nothing and does no harm.
const SHORT_HISTORY: i64 = 10_000;

type Judgement = Result<(Verdict, String)>;

/// What the cluster is used as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Backend,
    Store,
}

pub(crate) async fn erase(
    cluster: &Cluster,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<()> {
    let delete = TxnOp::delete(namespace.key_prefix(), Some(DeleteOptions::new().with_prefix()));
    cluster.txn(Txn::new().and_then([delete]), timeout).await.map(drop)
}

pub(crate) async fn inspect(
    cluster: &Cluster,
    part: Part,
    namespace: &Namespace,
    timeout: Duration,
) -> Vec<Finding> {
    let mut judgements = vec![
        ("alarms", alarms(cluster, timeout).await),
        ("compaction", compaction(cluster, namespace, timeout).await),
        ("quorum", over_own_connections(cluster, members::quorum(cluster, timeout)).await),
        ("persistence", members::persistence(cluster, part, timeout).await),
        (
            "streams",
            over_own_connections(
                cluster,
                limits::streams(&cluster.apart(), part, namespace, timeout),
            )
            .await,
        ),
    ];
    if cluster.has_login() {
        judgements.push(("authentication", authentication(cluster, timeout).await));
    }
    judgements.push(("request limits", limits::requests(cluster, part, namespace, timeout).await));
    if part == Part::Backend {
        judgements.push(("leases", limits::leases(cluster, timeout).await));
    }
    let finding = |(check, judgement): (&'static str, Judgement)| match judgement {
        Ok((verdict, detail)) => Finding::new(check, verdict, detail),
        Err(error) => Finding::not_checked(check, &error),
    };
    judgements.into_iter().map(finding).collect()
}

async fn over_own_connections(
    cluster: &Cluster,
    check: impl Future<Output = Judgement>,
) -> Judgement {
    if cluster.opens_connections() {
        return check.await;
    }
    Ok((Verdict::NotChecked, "this needs connections of its own: check it with a URL".to_owned()))
}

async fn authentication(cluster: &Cluster, timeout: Duration) -> Judgement {
    let ((), link) = cluster.call(timeout, |_| async { Ok(()) }).await?;
    Ok(if link.skipped_login {
        let detail = "it is off, so anyone can change locks and data: run etcdctl auth enable";
        (Verdict::Warning, detail.to_owned())
    } else {
        (Verdict::Passed, "the account was accepted".to_owned())
    })
}

async fn alarms(cluster: &Cluster, timeout: Duration) -> Judgement {
    let ask = |client: &Client| {
        let mut maintenance = client.maintenance_client();
        async move { maintenance.alarm(AlarmAction::Get, AlarmType::None, None).await }
    };
    let (reply, _) = cluster.call(timeout, ask).await?;
    // The driver's own accessor panics on a kind that it does not know.
    Ok(match reply.0.alarms.iter().map(|alarm| alarm.alarm).max() {
        None => (Verdict::Passed, "none".to_owned()),
        Some(kind) if kind == AlarmType::Nospace as i32 => (
            Verdict::Fault,
            "out of space: run etcdctl compact, defrag and alarm disarm".to_owned(),
        ),
        Some(_) => (
            Verdict::Fault,
            "a member may be corrupt: see etcdctl alarm list, and replace it".to_owned(),
        ),
    })
}

async fn compaction(cluster: &Cluster, namespace: &Namespace, timeout: Duration) -> Judgement {
    let oldest = TxnOp::get(namespace.key_prefix(), Some(GetOptions::new().with_revision(1)));
    Ok(match cluster.txn(Txn::new().and_then([oldest]), timeout).await {
        Err(error) if Cause::of(&error) == Some(Cause::Compacted) => {
            (Verdict::Passed, "the history has been compacted".to_owned())
        }
        reply => match revision(&reply?) {
            ..SHORT_HISTORY => (
                Verdict::NotChecked,
                "too few revisions to tell; set --auto-compaction-retention".to_owned(),
            ),
            count => (
                Verdict::Warning,
                format!(
                    "{count} revisions were never compacted, which slows locks: set --auto-compaction-retention"
                ),
            ),
        },
    })
}
