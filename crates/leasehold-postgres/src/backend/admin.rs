//! Inspecting what leases depend on, and removing a scratch namespace.

use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::{Finding, Keyspace, Verdict};

use crate::admin::{Check, FREE_CONNECTIONS, settings};
use crate::database::Database;
use crate::literal::text;
use crate::news;
use crate::request::Request;

/// A backend that forgets breaks no fence, so none of these is a fault.
const CHECKS: [Check; 3] = [
    (
        "persistence",
        "current_setting('fsync') = 'on'",
        "fsync is on",
        Verdict::Warning,
        "a crash can forget leases and admit a second holder, whom only a store refuses: set fsync = on",
    ),
    (
        "vacuum",
        "current_setting('autovacuum') = 'on'",
        "autovacuum is on",
        Verdict::Warning,
        "released leases pile up as dead rows, and locks get slower: set autovacuum = on",
    ),
    FREE_CONNECTIONS,
];

pub(super) async fn inspect(database: &Database, timeout: Duration) -> Vec<Finding> {
    let mut findings = match settings(database, &CHECKS, timeout).await {
        Ok(findings) => findings,
        Err(finding) => return vec![finding],
    };
    findings.push(news::inspect(database, ("wake-ups", "waiters"), timeout).await);
    findings
}

pub(super) async fn erase(
    database: &Database,
    keyspace: &Keyspace,
    timeout: Duration,
) -> Result<()> {
    let prefix = text(keyspace.lock_prefix());
    let sql = format!(
        "DELETE FROM leasehold.leases WHERE prefix = {prefix}; \
         DELETE FROM leasehold.token_lifts WHERE prefix = {prefix}"
    );
    database.change::<()>(Request::new(&sql), timeout).await.map(drop)
}
