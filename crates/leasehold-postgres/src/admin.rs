//! Inspecting the server's settings, and removing a scratch namespace.

use std::time::Duration;

use leasehold::adapter::{Finding, Verdict};
use leasehold::{Namespace, Result};

use crate::database::Database;
use crate::literal::text;

/// For each check: a condition that should hold, and what to say if it does and if it does not.
const CHECKS: [(&str, &str, &str, Verdict, &str); 4] = [
    (
        "persistence",
        "current_setting('fsync') = 'on'",
        "fsync is on",
        Verdict::Fault,
        "a crash can lose marks and data: set fsync = on",
    ),
    (
        "primary",
        "NOT pg_is_in_recovery()",
        "takes writes",
        Verdict::Fault,
        "this is a standby: give the URL of the primary",
    ),
    (
        "replicas",
        "current_setting('synchronous_standby_names') <> ''",
        "commits wait for a standby",
        Verdict::Warning,
        "a failover can lose recent marks and data: set synchronous_standby_names",
    ),
    (
        "ending old holders",
        "pg_has_role('pg_signal_backend', 'USAGE')",
        "may end the sessions of other roles",
        Verdict::Warning,
        "only sessions of this role can be ended: if holders use several, GRANT pg_signal_backend",
    ),
];

pub(crate) async fn erase(
    database: &Database,
    namespace: &Namespace,
    limit: Duration,
) -> Result<()> {
    let namespace = text(namespace.as_str());
    let deletes = ["data", "marks", "floors"]
        .map(|table| format!("DELETE FROM leasehold.{table} WHERE namespace = {namespace}"));
    database.query::<()>(&deletes.join("; "), None, limit).await.map(drop)
}

pub(crate) async fn inspect(database: &Database, limit: Duration) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (check, condition, good, otherwise, fix) in CHECKS {
        findings.push(
            match database.send::<(bool,)>(&format!("SELECT {condition}"), None, limit).await {
                Ok(rows) if rows == [(true,)] => Finding::new(check, Verdict::Passed, good),
                Ok(_) => Finding::new(check, otherwise, fix),
                Err(error) => Finding::not_checked(check, &error),
            },
        );
    }
    findings
}
