//! Inspecting the cluster's health, and removing a scratch namespace.

use std::collections::BTreeSet;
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
    namespace: &Namespace,
    timeout: Duration,
) -> Vec<Finding> {
    let judgements = [
        ("alarms", alarms(cluster, timeout).await),
        ("compaction", compaction(cluster, namespace, timeout).await),
        ("quorum", quorum(cluster, timeout).await),
    ];
    let finding = |(check, judgement): (&'static str, Judgement)| match judgement {
        Ok((verdict, detail)) => Finding::new(check, verdict, detail),
        Err(error) => Finding::not_checked(check, &error),
    };
    judgements.map(finding).into()
}

/// Asks only the members that the URL lists, since those are the ones that the client can move to.
async fn quorum(cluster: &Cluster, timeout: Duration) -> Judgement {
    let list = |client: &Client| {
        let mut members = client.cluster_client();
        async move { members.member_list().await }
    };
    let (mut answering, mut voters) = (BTreeSet::new(), Ok(0));
    for _ in 0..cluster.endpoint_count() {
        match cluster.call(timeout, list).await {
            Ok((reply, link)) => {
                answering.extend(reply.header().map(|header| header.member_id()));
                voters = Ok(reply.members().iter().filter(|member| !member.is_learner()).count());
                cluster.abandon(&link);
            }
            Err(error) if answering.is_empty() => voters = Err(error),
            Err(_) => {}
        }
    }
    let (answering, voters) = (answering.len(), voters?);
    Ok(if answering < voters {
        (
            Verdict::Warning,
            format!(
                "{answering} of {voters} members answer through this URL: list them all, and start any that is down"
            ),
        )
    } else if voters < 3 {
        (
            Verdict::Warning,
            format!("with {voters} member(s), losing one stops all locks: run three"),
        )
    } else {
        (Verdict::Passed, format!("all {voters} members answer"))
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
