//! `psql` under `leasehold run`, and the example.

use integration_tests::{DataDir, Kind, example_binary, leasehold_command, run_on};
use leasehold_postgres::PostgresStore as Pg;
use tokio::process::Command;

use super::bank::bank;
use super::driver::Sql;

run_on!(
    psql_changes_a_protected_table_only_with_the_right_fence
    as one_thread: postgres, pgbouncer
);

/// The command, with leases in `directory` and none of the caller's settings.
pub fn leasehold(directory: &DataDir, store: &str) -> Command {
    let mut command = leasehold_command();
    command.env("LEASEHOLD_BACKEND", format!("sqlite:{}/leases.db", directory.path().display()));
    command.env("LEASEHOLD_STORE", store).env("LEASEHOLD_TIMEOUT", "30s");
    command
}

async fn psql_changes_a_protected_table_only_with_the_right_fence(kind: Kind) {
    let (database, directory) = (bank().await.through(kind).await, DataDir::create());
    let store = Pg::connect(&database.url()).await.unwrap();
    database.execute("SELECT leasehold.protect('accounts', $$'account/' || id$$)").await;
    let psql = database.psql();
    // The script gets the psql command line as its arguments.
    let run = async |lock: &str, script: &str| {
        let mut run = leasehold(&directory, &database.url());
        run.args(["run", lock, "--", "sh", "-c", script, "sh"]);
        run.arg(psql.as_std().get_program()).args(psql.as_std().get_args());
        run.output().await.unwrap()
    };
    let deposit = r#""$@" -c "UPDATE accounts SET balance = balance + 10 WHERE id = 1""#;
    let deposit_under = |fence: &str| {
        deposit.replace(" -c ", &format!(r#" -1 -c "SELECT leasehold.enter('{fence}')" -c "#))
    };

    let stale = run("account/1", r#"printf %s "$LEASEHOLD_FENCE""#).await.stdout;
    let output = run("account/1", &deposit_under("$LEASEHOLD_FENCE")).await;
    assert!(output.status.success(), "{output:?}");
    for (lock, script, code) in [
        ("account/1", deposit_under(str::from_utf8(&stale).unwrap()), "LH001"),
        ("account/1", deposit_under("$UNSET"), "LH002"),
        ("account/2", deposit_under("$LEASEHOLD_FENCE"), "LH003"),
        ("account/1", deposit.to_owned(), "LH003"),
    ] {
        let output = run(lock, &script).await;
        let named = String::from_utf8_lossy(&output.stderr).contains(code);
        assert!(!output.status.success() && named, "{script}: {output:?}");
    }
    assert_eq!(store.balance(1).await, 10);
}

#[tokio::test]
async fn the_ledger_example_runs_and_runs_again() {
    let database = bank().await;
    for balance in [51, 102] {
        let mut ledger = Command::new(example_binary("ledger"));
        let output = ledger.env("DATABASE_URL", database.url()).output().await.unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{output:?}");
        assert!(stdout.contains("the store refused") && stdout.contains("not under the fence"));
        assert!(stdout.ends_with(&format!("the balance is {balance}\n")), "{stdout}");
    }
}
