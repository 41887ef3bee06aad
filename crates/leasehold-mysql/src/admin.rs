//! Inspecting the server's settings.

use std::collections::HashMap;
use std::time::Duration;

use leasehold::adapter::Verdict::{Fault, Passed, Warning};
use leasehold::adapter::{Finding, Verdict, quoted};
use leasehold::{Namespace, Result};

use crate::database::Database;
use crate::request::{Request, first};
use crate::schema::{LAYOUT_TABLE, installed};

/// The server's variables and counters, by their names in lower case.
struct Settings(HashMap<String, String>);

impl Settings {
    async fn read(database: &Database, timeout: Duration) -> Result<Self> {
        let sql = "SHOW GLOBAL VARIABLES; SHOW GLOBAL STATUS WHERE Variable_name IN \
            ('Threads_connected', 'Slave_running', 'Rpl_semi_sync_master_status', 'Rpl_semi_sync_source_status')";
        let rows = database.send(Request::new(sql), timeout).await?;
        let pairs = rows.iter().filter_map(|row| {
            Some((row.text(0).ok()?.to_ascii_lowercase(), row.text(1).ok()?.to_owned()))
        });
        Ok(Self(pairs.collect()))
    }

    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    fn is_on(&self, name: &str) -> bool {
        !["", "OFF", "0"].contains(&self.text(name))
    }

    /// For each check: its name, what holds if all is well, and the first of its faults that applies.
    fn findings(&self) -> Vec<Finding> {
        let has_binlog = self.is_on("log_bin");
        let semi_sync = |name: &str| {
            ["source", "master"].map(|role| self.text(&format!("rpl_semi_sync_{role}_{name}")))
        };
        let has_many_primaries =
            self.is_on("wsrep_on") || self.text("group_replication_single_primary_mode") == "OFF";
        vec![
            judge(
                "primary",
                "takes writes",
                &[
                    (
                        self.is_on("read_only") || self.is_on("innodb_read_only"),
                        Fault,
                        "this is a replica or read-only: give the URL of the primary",
                    ),
                    (
                        has_many_primaries,
                        Fault,
                        "row locks do not reach the other primaries of this cluster, so a fence does not hold: use one primary",
                    ),
                    (
                        self.is_on("slave_running"),
                        Warning,
                        "it replicates from another server, and is not read_only: give the URL of the primary",
                    ),
                ],
            ),
            judge(
                "persistence",
                "each commit is synced",
                &[
                    (
                        !["1", "3"].contains(&self.text("innodb_flush_log_at_trx_commit")),
                        Fault,
                        "a crash can lose marks and data: set innodb_flush_log_at_trx_commit = 1",
                    ),
                    (
                        has_binlog && self.number("sync_binlog") != 1,
                        Fault,
                        "a crash of the host can lose marks and data: set sync_binlog = 1",
                    ),
                    (
                        !self.is_on("innodb_doublewrite"),
                        Warning,
                        "a crash can corrupt marks and data, unless the storage writes pages whole: turn innodb_doublewrite on",
                    ),
                ],
            ),
            judge(
                "binary log",
                "needs no change",
                &[(
                    has_binlog && self.text("binlog_format") == "STATEMENT",
                    Fault,
                    "the store cannot write: set binlog_format to ROW or MIXED",
                )],
            ),
            judge(
                "replicas",
                "a commit is shown only once a replica has it, until the semi-synchronous timeout",
                &[
                    (
                        !semi_sync("status").contains(&"ON"),
                        Warning,
                        "commits wait for no replica, so a failover can lose marks and data: turn semi-synchronous replication on",
                    ),
                    (
                        semi_sync("wait_point").contains(&"AFTER_COMMIT"),
                        Warning,
                        "a commit is shown before a replica has it: set the semi-synchronous wait point to AFTER_SYNC",
                    ),
                ],
            ),
            judge(
                "packet size",
                "takes the largest batch",
                &[(
                    self.number("max_allowed_packet") < 16 << 20,
                    Warning,
                    "large values are refused: set max_allowed_packet to 16M or more",
                )],
            ),
            judge(
                "free connections",
                "the server has room for more",
                &[(
                    self.number("threads_connected") * 10 >= self.number("max_connections") * 9,
                    Warning,
                    "the server is nearly full, and then refuses new holders: raise max_connections",
                )],
            ),
        ]
    }
}

fn judge(check: &'static str, well: &str, faults: &[(bool, Verdict, &str)]) -> Finding {
    match faults.iter().find(|(applies, ..)| *applies) {
        Some((_, verdict, fix)) => Finding::new(check, *verdict, *fix),
        None => Finding::new(check, Passed, well),
    }
}

pub(crate) async fn inspect(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Vec<Finding> {
    let mut findings = match Settings::read(database, timeout).await {
        Ok(settings) => settings.findings(),
        Err(error) => return vec![Finding::not_checked("primary", &error)],
    };
    for (check, finding) in [
        (ENGINES, engines(database, timeout).await),
        (ENDING, ending_old_holders(database, timeout).await),
    ] {
        findings.push(finding.unwrap_or_else(|error| Finding::not_checked(check, &error)));
    }
    if installed(database, timeout).await.is_ok_and(|found| found.contains(LAYOUT_TABLE)) {
        findings.push(Finding::of_lost_marks(lost_marks(database, namespace, timeout).await));
    }
    findings
}

const ENGINES: &str = "table engines";
const ENDING: &str = "ending old holders";

async fn engines(database: &Database, timeout: Duration) -> Result<Finding> {
    let sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() \
        AND engine <> 'InnoDB' ORDER BY table_name NOT LIKE 'leasehold%', table_name LIMIT 1";
    let rows = database.send(Request::new(sql), timeout).await?;
    let Some(table) = rows.first().map(|row| row.text(0)).transpose()? else {
        return Ok(Finding::new(ENGINES, Passed, "all tables of this database are InnoDB's"));
    };
    let verdict = if table.starts_with("leasehold_") { Fault } else { Warning };
    let fix = "is not InnoDB's, so no fence protects it: ALTER it with ENGINE = InnoDB";
    Ok(Finding::new(ENGINES, verdict, format!("the table {} {fix}", quoted(table))))
}

async fn ending_old_holders(database: &Database, timeout: Duration) -> Result<Finding> {
    let grants = database.send(Request::new("SHOW GRANTS"), timeout).await?;
    let may_end_others = grants.iter().filter_map(|row| row.text(0).ok()).any(|grant| {
        let (privileges, _) = grant.split_once(" ON *.* ").unwrap_or_default();
        ["ALL PRIVILEGES", "SUPER", "CONNECTION_ADMIN", "CONNECTION ADMIN"]
            .iter()
            .any(|it| privileges.contains(it))
    });
    let fix =
        "only this user's connections can be ended: if holders use several, grant CONNECTION ADMIN";
    Ok(judge(ENDING, "may end the connections of other users", &[(!may_end_others, Warning, fix)]))
}

async fn lost_marks(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<(u64, Option<String>)> {
    let sql = "SELECT COUNT(*), MIN(n.name) FROM leasehold_names n LEFT JOIN leasehold_marks m ON m.id = n.id \
        WHERE n.namespace = ? AND m.id IS NULL";
    let rows = database.send(Request::new(sql).bytes(namespace.as_str()), timeout).await?;
    let (count, name) = (first(&rows)?.number(0)?, first(&rows)?.text(1)?);
    Ok((count, (count > 0).then(|| name.to_owned())))
}
