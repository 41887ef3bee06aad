//! Defaults that a server, a database or a role may have.

use std::time::Duration;

use integration_tests::{Database, Kind, Postgres, SOON, fails_with, reader, run_on, writer};
use leasehold::adapter::{SqlStore, Verdict};
use leasehold::{Batch, ErrorKind, Namespace, Query, Store};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{ADD, bank, store_at};
use super::driver::Sql;
use super::findings::finding;
use super::memory_leases::task_in;
use super::schema::documented_grants;

const ODD: [&str; 17] = [
    "array_nulls = off",
    "backslash_quote = off",
    "bytea_output = escape",
    "client_encoding = SQL_ASCII",
    "client_min_messages = debug1",
    "DateStyle = German",
    "default_transaction_deferrable = on",
    "default_transaction_isolation = 'repeatable read'",
    "default_transaction_read_only = on",
    "exit_on_error = on",
    "extra_float_digits = -15",
    "plpgsql.extra_errors = 'all'",
    "quote_all_identifiers = on",
    "row_security = off",
    "search_path = ''",
    "standard_conforming_strings = off",
    "transform_null_equals = on",
];

run_on!(a_store_works_whatever_the_databases_defaults as one_thread: postgres, pgbouncer);

async fn set_defaults(database: &Database, settings: &[&str]) {
    let name = database.name();
    let alter = settings.iter().map(|setting| format!("ALTER DATABASE {name} SET {setting};"));
    database.as_superuser().execute(&alter.collect::<String>()).await;
}

async fn a_store_works_whatever_the_databases_defaults(kind: Kind) {
    const KEY: &str = "k\\'\"é";
    let database = bank().await;
    set_defaults(&database, &ODD).await;
    let store = store_at(&database.through(kind).await);
    let old = writer(&store, "café\\'", 1).await;
    let bytes = Vec::from_iter(0..=255);
    old.put(KEY, bytes.clone()).await.unwrap();
    let frozen = old.begin().await.unwrap();

    let new = writer(&store, "café\\'", 2).await;
    frozen.commit().await.unwrap_err();
    fails_with(ErrorKind::Fenced, old.begin().await);
    assert_eq!(new.get(KEY).await.unwrap().unwrap(), bytes);
    assert_eq!(new.keys(&Query::all()).await.unwrap().items, [KEY]);
    let (tx, delete) = (new.begin().await.unwrap(), Batch::new().delete(KEY));
    store.commit_with(tx, new.fence(), &delete).await.unwrap();
    assert_eq!(new.get(KEY).await.unwrap(), None);
    reader(&store, "café\\'", 3).await.begin().await.unwrap().commit().await.unwrap();

    let (task, add) = (task_in(&store).await, ADD.replace("accounts", "public.accounts"));
    let added = task.step("add", &()).transact(async |tx| Pg::run(tx, &add).await);
    assert_eq!(added.await.unwrap(), Some(5));
    task.step("call", &()).run(|_| async { Ok::<_, String>(()) }).await.unwrap();
    store.prune(task.data().fence(), SOON).await.unwrap();
    let findings = store.inspect(&Namespace::default(), SOON).await;
    assert!(findings.iter().all(|it| it.verdict != Verdict::NotChecked), "{findings:#?}");
}

#[tokio::test]
async fn short_timeouts_of_the_database_do_not_fail_a_stores_requests() {
    let database = bank().await;
    Pg::connect(&database.url()).await.unwrap();
    let linger = "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(0.6); RETURN NULL; END $$;
        CREATE TRIGGER linger AFTER INSERT ON leasehold.data FOR EACH ROW EXECUTE FUNCTION linger()";
    database.execute(linger).await;
    let mut settings = vec!["statement_timeout = 300", "idle_session_timeout = 300"];
    if database.connection().await.server_version_num() >= Some(170_000) {
        settings.push("transaction_timeout = 300");
    }
    set_defaults(&database, &settings).await;
    let holder = writer(&store_at(&database), "job", 1).await;
    for idle_ms in [0, 500, 1200] {
        tokio::time::sleep(Duration::from_millis(idle_ms)).await;
        holder.put("key", "value").await.unwrap();
        holder.delete("key").await.unwrap();
        holder.begin().await.unwrap().commit().await.unwrap();
    }
}

#[tokio::test]
async fn a_role_that_may_not_run_do_blocks_writes_and_begins_transactions() {
    let database = bank().await;
    drop(writer(&store_at(&database), "job", 1).await);
    database.as_superuser().execute("REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC").await;
    let holder = writer(&store_at(&database), "job", 2).await;
    holder.put("key", "value").await.unwrap();
    holder.begin().await.unwrap().commit().await.unwrap();
}

#[tokio::test]
async fn a_login_that_sets_its_role_ends_its_own_old_holder() {
    let (database, postgres) = (bank().await, Postgres::shared().await);
    let (login, group) = (postgres.create_role().await, postgres.create_role().await);
    Pg::connect(&database.url()).await.unwrap();
    database.execute(&documented_grants(&group)).await;
    let set_role = format!(
        "ALTER ROLE {login} NOINHERIT; GRANT {group} TO {login}; ALTER ROLE {login} SET role = {group}"
    );
    database.as_superuser().execute(&set_role).await;

    let store = store_at(&database.as_role(&login));
    let frozen = writer(&store, "job", 1).await.begin().await.unwrap();
    // The login has no grants itself, so the rest of the claim must have had the role back.
    drop(writer(&store, "job", 2).await);
    frozen.commit().await.unwrap_err();

    assert_eq!(finding(&store, "ending old holders").await.0, Verdict::Warning);
    database.as_superuser().execute(&format!("GRANT pg_signal_backend TO {group}")).await;
    let of_owner = writer(&store_at(&database), "job", 3).await.begin().await.unwrap();
    assert_eq!(finding(&store, "ending old holders").await.0, Verdict::Passed);
    drop(writer(&store, "job", 4).await);
    of_owner.commit().await.unwrap_err();
}

#[tokio::test]
async fn doctor_names_each_setting_that_weakens_a_guarantee() {
    let sound = Pg::connect(&bank().await.url()).await.unwrap();
    let postgres =
        Postgres::start_with(&["full_page_writes=off", "max_prepared_transactions=1"]).await;
    let database = postgres.database();
    Pg::connect(&database.url()).await.unwrap();
    database.execute("ALTER TABLE leasehold.data SET UNLOGGED").await;
    let defaults = ["session_replication_role = replica", "default_transaction_read_only = on"];
    set_defaults(&database, &defaults).await;
    let weak = store_at(&database);
    for (check, expected, fix) in [
        ("torn pages", Verdict::Warning, "full_page_writes = on"),
        ("prepared transactions", Verdict::Warning, "max_prepared_transactions = 0"),
        ("logged tables", Verdict::Fault, "SET LOGGED"),
        ("triggers", Verdict::Fault, "session_replication_role = origin"),
        ("read-only default", Verdict::Warning, "target_session_attrs=read-write"),
    ] {
        assert_eq!(finding(&sound, check).await.0, Verdict::Passed, "{check}");
        let (verdict, words) = finding(&weak, check).await;
        assert!(verdict == expected && words.contains(fix), "{check}: {words}");
    }
    let strict = Pg::new(&format!("{}?target_session_attrs=read-write", database.url())).unwrap();
    assert_eq!(finding(&strict, "primary").await.0, Verdict::Fault);
}
