//! Inspecting the server's settings, and removing a scratch namespace.

use std::time::Duration;

use leasehold::adapter::{Finding, Verdict};
use leasehold::{Namespace, Result};

use crate::database::Database;
use crate::literal::text;
use crate::schema::{self, HOW_TO_UPGRADE};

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
        "current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local'",
        "commits wait for a standby",
        Verdict::Warning,
        "a failover can lose recent marks and data: set synchronous_standby_names, and synchronous_commit = on",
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
    timeout: Duration,
) -> Result<()> {
    let namespace = text(namespace.as_str());
    let deletes = ["data", "marks", "floors"]
        .map(|table| format!("DELETE FROM leasehold.{table} WHERE namespace = {namespace}"));
    database.query::<()>(&deletes.join("; "), None, timeout).await.map(drop)
}

pub(crate) async fn inspect(database: &Database, timeout: Duration) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (check, condition, good, otherwise, fix) in CHECKS {
        findings.push(
            match database.send::<(bool,)>(&format!("SELECT {condition}"), None, timeout).await {
                Ok(rows) if rows == [(true,)] => Finding::new(check, Verdict::Passed, good),
                Ok(_) => Finding::new(check, otherwise, fix),
                Err(error) => Finding::not_checked(check, &error),
            },
        );
    }
    let is_current = schema::installed(database, timeout)
        .await
        .map(|found| found.is_some_and(|schema| schema.is_current));
    findings.push(commits(database, matches!(is_current, Ok(true)), timeout).await);
    findings.push(functions(is_current));
    findings
}

async fn commits(database: &Database, is_current: bool, timeout: Duration) -> Finding {
    const CHECK: &str = "durable commits";
    let sql = "SELECT current_setting('synchronous_commit')";
    let setting = match database.send::<(String,)>(sql, None, timeout).await {
        Ok(mut rows) => rows.pop().unwrap_or_default().0,
        Err(error) => return Finding::not_checked(CHECK, &error),
    };
    let (verdict, meaning) = match setting.as_str() {
        "off" if is_current => (
            Verdict::Warning,
            ": marks, values and steps are durable all the same, but a crash can lose your own \
             transactions; set it to on",
        ),
        "off" => (
            Verdict::Fault,
            ": a crash can lose values and repeat a step's effect; set it to on, or upgrade the schema",
        ),
        "local" => (
            Verdict::Warning,
            ": commits wait for no standby, so a failover can lose marks and data; set it to on",
        ),
        _ => (Verdict::Passed, ""),
    };
    Finding::new(CHECK, verdict, format!("synchronous_commit is {setting}{meaning}"))
}

fn functions(is_current: Result<bool>) -> Finding {
    const CHECK: &str = "schema fixes";
    const MISSING: &str = "two processes can both commit one transact step; with synchronous_commit \
        off, a crash can repeat an effect; a claim can end a transaction of another lock; protect \
        accepts a virtual column";
    match is_current {
        Ok(true) => Finding::new(CHECK, Verdict::Passed, "the schema has all of this version's"),
        Ok(false) => Finding::new(
            CHECK,
            Verdict::Warning,
            format!("the schema lacks fixes ({MISSING}): {HOW_TO_UPGRADE}"),
        ),
        Err(error) => Finding::not_checked(CHECK, &error),
    }
}
