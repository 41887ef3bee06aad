//! A database that version 0.1.0 set up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::join_all;
use integration_tests::{Database, Postgres, SOON, attached, eventually, fence, resume, writer};
use leasehold::adapter::Verdict;
use leasehold::{Fence, Mode};
use leasehold_postgres::{PostgresStore as Pg, SCHEMA};
use sqlx::PgConnection;

use super::bank::{bank, store_at};
use super::driver::Sql;
use super::findings::finding;
use super::memory_leases::locks;
use super::schema::migrate;

/// As in the manual of 0.1.0.
const FIRST_GRANTS: &str = "GRANT USAGE ON SCHEMA leasehold TO app;
    GRANT SELECT ON leasehold.layout TO app;
    GRANT SELECT, INSERT, UPDATE, DELETE ON leasehold.marks, leasehold.data, leasehold.floors TO app;
    GRANT USAGE ON SEQUENCE leasehold.versions TO app;";
const FIXES: &str = "schema fixes";

/// Its accounts are protected, and its floor is 2.
async fn released() -> Database {
    let database = Postgres::shared().await.create_database().await;
    database.execute(include_str!("../../released/1/postgres.sql")).await;
    database.execute("ALTER TABLE accounts ADD balance bigint DEFAULT 0").await;
    database
}

/// As its owner, and as a role that may not upgrade it.
pub async fn released_with_role() -> (Database, Database) {
    let (database, role) = (released().await, Postgres::shared().await.create_role().await);
    let grants = format!("{FIRST_GRANTS} GRANT ALL ON accounts TO app;");
    database.execute(&grants.replace(" TO app;", &format!(" TO {role};"))).await;
    let as_role = database.as_role(&role);
    (database, as_role)
}

async fn of_each_function(database: &Database, expression: &str) -> Vec<String> {
    let sql = format!(
        "SELECT {expression} FROM pg_proc WHERE pronamespace = 'leasehold'::regnamespace ORDER BY proname"
    );
    let found = sqlx::query_scalar(sqlx::AssertSqlSafe(sql));
    found.fetch_all(&mut database.connection().await).await.unwrap()
}

async fn definitions(database: &Database) -> Vec<String> {
    of_each_function(database, "pg_get_functiondef(oid)").await
}

/// What callers, grants and triggers depend on, and all rows.
async fn all_but_bodies(database: &Database) -> (Vec<String>, Vec<String>) {
    let signature = "concat_ws(' ', oid, proname, pg_get_function_arguments(oid),
        pg_get_function_result(oid), proowner, proacl)";
    let dump = database.dump().await;
    let rows = dump.lines().filter(|line| line.starts_with("INSERT INTO leasehold."));
    (of_each_function(database, signature).await, rows.map(str::to_owned).collect())
}

#[tokio::test]
async fn connecting_or_the_command_gives_it_the_functions_of_a_new_database_and_nothing_else() {
    let new = bank().await;
    migrate(&new).await;
    for by_command in [false, true] {
        let database = released().await;
        let before = all_but_bodies(&database).await;
        assert_ne!(definitions(&database).await, definitions(&new).await);
        if by_command {
            let superuser = database.as_superuser();
            join_all([(); 3].map(|()| migrate(&superuser))).await;
        } else {
            let url = database.url();
            join_all([(); 6].map(|()| async { Pg::connect(&url).await.unwrap() })).await;
        }
        assert_eq!(definitions(&database).await, definitions(&new).await);
        assert_eq!(all_but_bodies(&database).await, before);
    }
}

#[tokio::test]
async fn a_later_revision_is_left_alone() {
    let database = released().await;
    database.execute("COMMENT ON FUNCTION leasehold.enter IS 'leasehold revision 10'").await;
    let before = definitions(&database).await;
    Pg::connect(&database.url()).await.unwrap();
    migrate(&database).await;
    assert_eq!(definitions(&database).await, before);
}

async fn use_fully(store: &Pg, id: u32) {
    let (locks, name) = (locks(), format!("account/{id}"));
    let task = resume(&leasehold::Tasks::new(locks, store.clone()), &name).await;
    let insert = format!("INSERT INTO accounts VALUES ({id}, 5)");
    task.step("open", &()).transact(async |tx| Pg::run(tx, &insert).await).await.unwrap();
    task.step("call", &()).run(|_| async { Ok::<_, String>(()) }).await.unwrap();
    assert_eq!(store.balance(id).await, 5);

    let frozen = task.data().begin().await.unwrap();
    let successor = writer(store, &name, task.data().token().get() + 1).await;
    frozen.commit().await.unwrap_err();
    leasehold::Store::prune(store, successor.fence(), SOON).await.unwrap();
}

#[tokio::test]
async fn a_role_with_the_first_grants_works_before_and_after_and_is_told_what_is_missing() {
    let (owner, role) = released_with_role().await;
    let store = Pg::connect(&role.url()).await.unwrap();
    use_fully(&store, 1).await;
    let (verdict, words) = finding(&store, FIXES).await;
    assert_eq!(verdict, Verdict::Warning);
    for named in ["transact", "synchronous_commit", "virtual", "leasehold schema postgres"] {
        assert!(words.contains(named), "{words}");
    }

    migrate(&owner).await;
    use_fully(&store, 2).await;
    assert_eq!(finding(&store, FIXES).await.0, Verdict::Passed);
}

/// The statements that 0.1.0 sends for a claim, a write, a `transact` step and a prune.
async fn round_of_first_version(connection: &mut PgConnection, fence: &Fence) {
    let (token, owner, name) = (fence.token(), fence.owner(), fence.name());
    let mut run = async |sql: String| Pg::run(connection, &sql).await.unwrap();
    let batch =
        |key| format!("ARRAY['{key}'], ARRAY[NULL]::bigint[], ARRAY['{key}'], ARRAY['v']::bytea[]");
    let head = run(format!("SELECT * FROM leasehold.claim('{fence}')")).await.unwrap();
    let write = format!("leasehold.write('{fence}', {head}, '', NULL, {})", batch("a"));
    assert_eq!(
        run(format!("SELECT count(*) FROM {write} WHERE outcome = 'applied'")).await,
        Some(1)
    );
    assert_eq!(run(format!("SELECT count(*) FROM {write} WHERE outcome = 'moved'")).await, Some(1));
    run(format!(
        "BEGIN; CALL leasehold.enter_parsed(('w', {token}, '{owner}', 'leasehold', '{name}'))"
    ))
    .await;
    let apply = format!("SELECT leasehold.apply(leasehold.parse('{fence}'), {})", batch("b"));
    assert!(run(apply.clone()).await.is_some());
    assert!(run(apply).await.is_none());
    run("COMMIT".to_owned()).await;
    run(format!("SELECT leasehold.prune('{fence}')")).await;
}

#[tokio::test]
async fn processes_of_both_versions_go_on_during_the_migration() {
    let (owner, role) = released_with_role().await;
    let account = writer(&store_at(&role), "account/1", 3).await;
    let mut open = account.begin().await.unwrap();
    let rounds = AtomicU64::new(0);
    let old_process = async {
        let mut connection = role.connection().await;
        loop {
            let fence = fence("old", Mode::Writer, 100 + rounds.load(Relaxed));
            round_of_first_version(&mut connection, &fence).await;
            rounds.fetch_add(1, Relaxed);
        }
    };
    let goes_on = async || {
        let goal = rounds.load(Relaxed) + 5;
        eventually(SOON, "it goes on", || async { rounds.load(Relaxed) >= goal }).await;
    };
    let migration = async {
        goes_on().await;
        let mut tool = owner.connection().await;
        Pg::run(&mut tool, &format!("BEGIN; {SCHEMA}")).await.unwrap();
        goes_on().await;
        // It would upgrade too, and does not wait for the tool.
        attached(&store_at(&owner), account.fence().clone()).put("note", "text").await.unwrap();
        Pg::run(&mut tool, "COMMIT").await.unwrap();
        goes_on().await;
    };
    tokio::select! {
        () = old_process => {}
        () = migration => {}
    }
    Pg::run(&mut open, "INSERT INTO accounts VALUES (1, 5)").await.unwrap();
    open.commit().await.unwrap();
    assert_eq!(finding(account.store(), FIXES).await.0, Verdict::Passed);
}
