//! Judges the settings of a primary that only `CONFIG GET` tells.

use leasehold::adapter::{Finding, Verdict};

use super::Fields;

pub(super) const CHECKS: [&str; 2] = ["disk syncs", "deposed primary"];

pub(super) const NAMES: [&str; 7] = [
    "appendonly",
    "appendfsync",
    "no-appendfsync-on-rewrite",
    "replica-read-only",
    "min-replicas-to-write",
    "min-replicas-max-lag",
    "cluster-allow-reads-when-down",
];

pub(super) fn judge(fields: &Fields<'_>, required_replicas: u16) -> Vec<Finding> {
    let is = |name: &str, value: &str| fields.get(name) == Some(&value);
    let mut findings = Vec::new();
    let [syncs, deposed] = CHECKS;
    // Without that file, the finding on persistence says all.
    if is("appendonly", "yes") {
        let risks = [
            (
                !is("appendfsync", "always"),
                "a power cut loses the latest grants and writes: set appendfsync always",
            ),
            (
                is("no-appendfsync-on-rewrite", "yes"),
                "nothing is synced while Redis saves: set no-appendfsync-on-rewrite no",
            ),
        ];
        findings.push(finding(syncs, &risks, "each write is synced before its reply"));
    }
    let has_replicas = fields.get("connected_slaves").is_some_and(|count| *count != "0");
    // A primary in a cluster stops by itself when it is cut off.
    let goes_on_alone = has_replicas
        && required_replicas == 0
        && !is("cluster_enabled", "1")
        && (is("min-replicas-to-write", "0") || is("min-replicas-max-lag", "0"));
    let risks = [
        (
            goes_on_alone,
            "cut off from its replicas, it goes on granting locks beside its successor: add \
             replicas=N to the URL, or set min-replicas-to-write and min-replicas-max-lag above 0",
        ),
        (
            is("replica-read-only", "no"),
            "once it is a replica, it accepts writes that are then lost: set replica-read-only yes",
        ),
        (
            is("cluster-allow-reads-when-down", "yes"),
            "cut off from the cluster, it answers reads from old data: \
             set cluster-allow-reads-when-down no",
        ),
    ];
    findings.push(finding(deposed, &risks, "no setting keeps it in service after a failover"));
    findings
}

fn finding(check: &'static str, risks: &[(bool, &str)], all_well: &str) -> Finding {
    let found = Vec::from_iter(risks.iter().filter(|(is_run, _)| *is_run).map(|(_, risk)| *risk));
    match found.is_empty() {
        true => Finding::new(check, Verdict::Passed, all_well),
        false => Finding::new(check, Verdict::Warning, found.join("; ")),
    }
}
