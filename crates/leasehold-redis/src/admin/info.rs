//! Judges what `INFO` tells of a primary.

use leasehold::adapter::{Finding, Verdict};

use super::{Fields, Role};

pub(super) const CHECKS: [&str; 5] =
    ["eviction policy", "persistence", "replicas", "memory", "connections"];

pub(super) fn judge(fields: &Fields<'_>, role: Role, required_replicas: u16) -> [Finding; 5] {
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
        (Some("1"), _) => (Verdict::Passed, "the append-only file is on".to_owned()),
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
    let number = |name: &str| field(name)?.parse::<u64>().ok();
    let memory = number("used_memory").zip(number("maxmemory")).map(|(used, limit)| {
        judge_room(used, limit, "bytes", "at the limit, grants and writes fail: raise maxmemory")
    });
    let clients = number("connected_clients").zip(number("maxclients")).map(|(used, limit)| {
        let risk = "at the limit, a holder that loses its connection loses its lease: \
                    raise maxclients";
        judge_room(used, limit, "connections", risk)
    });
    let (memory, clients) = (memory.unwrap_or_else(unknown), clients.unwrap_or_else(unknown));
    let [first, second, third, fourth, fifth] = CHECKS;
    [
        (first, eviction),
        (second, persistence),
        (third, replicas),
        (fourth, memory),
        (fifth, clients),
    ]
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

/// A `limit` of 0 is none.
fn judge_room(used: u64, limit: u64, unit: &str, risk: &str) -> (Verdict, String) {
    match limit {
        0 => (Verdict::Passed, format!("{used} {unit}, and no limit")),
        _ if used >= limit - limit / 10 => {
            (Verdict::Warning, format!("{used} of {limit} {unit}; {risk}"))
        }
        _ => (Verdict::Passed, format!("{used} of {limit} {unit}")),
    }
}
