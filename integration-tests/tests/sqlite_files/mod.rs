//! SQLite files and hosts that are not what they were, full disks, and pasted paths.

mod clocks;
mod full_disk;
mod paths;
mod replaced;

use std::time::Duration;

use integration_tests::{NAME, Target, open_sqlite};
use leasehold::{Guard, Result};
use sqlx::{AssertSqlSafe, Connection};

/// Runs `sql` on the file of leases, as another program would.
async fn execute(target: &Target, sql: &str) {
    let mut file = open_sqlite(&target.backend_url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut file).await.unwrap();
    file.close().await.unwrap();
}

/// One try by a new client.
async fn try_lock(target: &Target) -> Result<Guard> {
    target.client().lock(NAME).wait(Duration::ZERO).await
}

/// The exit code and the stderr of `script`.
async fn sh(target: &Target, script: &str) -> (i32, String) {
    let output = target.shell(script).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}
