//! Inspecting the primaries' settings, and removing a scratch namespace.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::adapter::{Finding, Verdict};
use leasehold::{Error, Namespace, Query, Result};

use crate::connection::{ConnectionKind, Router, parse};

const CHECKS: [&str; 3] = ["eviction policy", "persistence", "replicas"];

/// What a server is used for. What costs a backend a lease costs a store its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Backend,
    Store,
}

pub(crate) async fn erase(router: &Router, namespace: &Namespace, timeout: Duration) -> Result<()> {
    let pattern = Router::literal(&namespace.key_prefix()) + "*";
    let mut query = Query::all().size(1000);
    loop {
        let (keys, cursor) = router.scan(&pattern, &query, timeout).await?;
        let unlink = async |key: &String| {
            parse::<u64>(router.command(key, redis::cmd("UNLINK").arg(key), timeout).await?)
        };
        try_join_all(keys.iter().map(unlink)).await?;
        let Some(cursor) = cursor else { return Ok(()) };
        query = query.after(cursor);
    }
}

pub(crate) async fn inspect(router: &Router, role: Role, timeout: Duration) -> Vec<Finding> {
    let unchecked = |error: Error| CHECKS.map(|check| Finding::not_checked(check, &error));
    let primaries = match router.primaries(timeout).await {
        Ok(primaries) => primaries,
        Err(error) => return unchecked(error).into(),
    };
    let required = router.required_replicas();
    let (mut findings, mut ask) = (Vec::new(), redis::pipe());
    ask.cmd("INFO");
    for primary in primaries {
        let replies = router.send_to(&primary, ConnectionKind::Commands, &ask, timeout).await;
        let info =
            replies.and_then(|mut replies| parse::<String>(replies.pop().unwrap_or_default()));
        findings.extend(info.map_or_else(unchecked, |info| judge(&info, role, required)).map(
            |mut finding| {
                finding.detail = format!("{}: {}", primary.address, finding.detail);
                finding
            },
        ));
    }
    findings
}

fn judge(info: &str, role: Role, required_replicas: u16) -> [Finding; 3] {
    let fields: HashMap<&str, &str> =
        info.lines().filter_map(|line| line.split_once(':')).collect();
    let field = |name: &str| fields.get(name).copied();
    let unknown = || (Verdict::NotChecked, "INFO does not tell".to_owned());
    let eviction = match (field("maxmemory"), field("maxmemory_policy")) {
        (_, Some("noeviction")) => (Verdict::Passed, "noeviction".to_owned()),
        (Some("0"), Some(policy)) => (
            Verdict::Warning,
            format!("{policy} will evict once maxmemory is set: set maxmemory-policy noeviction"),
        ),
        // Marks and values have no expiry.
        (_, Some(policy)) if role == Role::Store && policy.starts_with("volatile") => {
            (Verdict::Passed, format!("{policy} spares a store's keys"))
        }
        (_, Some(policy)) => (
            Verdict::Fault,
            format!("{policy} can evict locks and marks: set maxmemory-policy noeviction"),
        ),
        (_, None) => unknown(),
    };
    let persistence = match (field("aof_enabled"), role) {
        (Some("1"), _) => (
            Verdict::Passed,
            "the append-only file is on; only appendfsync always survives a power cut".to_owned(),
        ),
        (Some(_), Role::Backend) => (
            Verdict::Warning,
            "a restart frees held locks, so claim a store or set appendonly yes".to_owned(),
        ),
        (Some(_), Role::Store) => (
            Verdict::Fault,
            "a restart loses recent marks and values: set appendonly yes".to_owned(),
        ),
        (None, _) => unknown(),
    };
    let connected = field("connected_slaves").and_then(|count| count.parse().ok());
    let replicas = match (field("role"), connected) {
        (Some("slave"), _) => {
            (Verdict::Fault, "this is a replica: give the URL of the primary".to_owned())
        }
        (_, Some(connected)) => judge_replicas(connected, required_replicas, role),
        (_, None) => unknown(),
    };
    let [first, second, third] = CHECKS;
    [(first, eviction), (second, persistence), (third, replicas)]
        .map(|(check, (verdict, detail))| Finding::new(check, verdict, detail))
}

fn judge_replicas(connected: u16, required: u16, role: Role) -> (Verdict, String) {
    match (connected, required, role) {
        _ if connected < required => (
            Verdict::Fault,
            format!(
                "{connected} connected, and the URL has replicas={required}: bring them back, or lower that"
            ),
        ),
        (0, ..) => (
            Verdict::Warning,
            "no replica can take over: add one, under Sentinel or Cluster".to_owned(),
        ),
        (_, 0, Role::Store) => (
            Verdict::Warning,
            format!(
                "{connected}, but writes do not wait for them, so a failover can lose marks and \
                 values, and steps can run again: add replicas=N to the URL"
            ),
        ),
        (_, 0, Role::Backend) => (
            Verdict::Passed,
            format!("{connected}; a failover can lose recent writes unless the URL has replicas=N"),
        ),
        _ => (Verdict::Passed, format!("{connected}; writes wait for {required}")),
    }
}

/// Without it waiters still get their turn, but only by polling.
pub(crate) async fn inspect_wakeups(
    router: &Router,
    namespace: &Namespace,
    timeout: Duration,
) -> Finding {
    let channel = format!("{}wake/inspection", namespace.key_prefix());
    let check = async {
        parse::<u64>(
            router.command("", redis::cmd("PUBLISH").arg(&channel).arg(""), timeout).await?,
        )?;
        router.subscribe(&channel, timeout).await
    };
    match check.await {
        Ok(_) => Finding::new("wake-ups", Verdict::Passed, "may publish and subscribe"),
        Err(error) => {
            let fix = format!("allow PUBLISH and SUBSCRIBE on {}wake/*", namespace.key_prefix());
            Finding::new(
                "wake-ups",
                Verdict::Warning,
                format!("a handover can take a second ({error}): {fix}"),
            )
        }
    }
}
