//! A server that acknowledges commits before it has logged them.

use integration_tests::{Database, Postgres, SOON, fails_with, resume, writer};
use leasehold::adapter::{Lane, Removal, Verdict, Write};
use leasehold::{Batch, ErrorKind, Store, Tasks};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{ADD, bank, store_at};
use super::driver::Sql;
use super::findings::finding;
use super::memory_leases::{locks, task_in};
use super::upgrade::released_with_role;

async fn set_commits(database: &Database, setting: &str) {
    let name = database.name();
    database.execute(&format!("ALTER DATABASE {name} SET synchronous_commit = {setting}")).await;
}

#[tokio::test]
async fn an_intent_survives_a_crash_just_after_its_effect() {
    let postgres = Postgres::start().await;
    let database = postgres.database();
    set_commits(&database, "off").await;
    for sql in ["ALTER SYSTEM SET wal_writer_delay = '10s'", "SELECT pg_reload_conf()"] {
        database.as_superuser().execute(sql).await;
    }
    let locks = locks();
    let task = resume(&Tasks::new(locks.clone(), store_at(&database)), "order").await;
    let (crashed, has_crashed) = tokio::sync::oneshot::channel();
    let step = task.step("pay", &()).run(|_| async {
        postgres.server().kill().await;
        crashed.send(()).unwrap();
        std::future::pending::<Result<(), String>>().await
    });
    tokio::select! {
        outcome = step => panic!("{outcome:?}"),
        _ = has_crashed => drop(task),
    }

    postgres.server().start_again().await;
    let task = resume(&Tasks::new(locks, store_at(&database)), "order").await;
    let again = task.step("pay", &()).run(|_| async { Ok::<_, String>(()) });
    fails_with(ErrorKind::UnknownOutcome, again.await);
}

#[tokio::test]
async fn every_change_waits_for_the_log() {
    let database = bank().await;
    set_commits(&database, "off").await;
    let store = Pg::connect(&database.url()).await.unwrap();
    let mut insist = "CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        ASSERT current_setting('synchronous_commit') = 'on', 'not durable'; RETURN NULL; END $$;"
        .to_owned();
    for table in ["marks", "data", "floors"] {
        insist += &format!(
            "CREATE CONSTRAINT TRIGGER insist AFTER INSERT OR UPDATE OR DELETE ON leasehold.{table}
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION insist();"
        );
    }
    database.execute(&insist).await;

    let task = task_in(&store).await;
    task.step("add", &()).transact(async |tx| Pg::run(tx, ADD).await).await.unwrap();
    let (fence, batch) = (task.data().fence(), Batch::new().put("key", ""));
    store.write_in_lane(fence, Lane::new(0), Write::new(&batch, 0, b""), SOON).await.unwrap();
    let (namespace, name) = (fence.namespace(), fence.name());
    let mark = store.mark(namespace, name, SOON).await.unwrap().unwrap();
    assert!(store.remove(Removal::new(namespace, name, mark, false), SOON).await.unwrap());
    let other = writer(&store, "other", fence.token().get() + 1).await;
    store.prune(other.fence(), SOON).await.unwrap();

    // The application's own transactions keep its choice.
    let is_off = "SELECT (current_setting('synchronous_commit') = 'off')::int::bigint";
    assert_eq!(store.unfenced(is_off).await, Some(1));
}

#[tokio::test]
async fn doctor_reads_the_setting() {
    let (current, (first, first_as_role)) = (bank().await, released_with_role().await);
    for (owner, user, setting, expected) in [
        (&current, &current, "on", Verdict::Passed),
        (&current, &current, "remote_apply", Verdict::Passed),
        (&current, &current, "local", Verdict::Warning),
        (&current, &current, "off", Verdict::Warning),
        (&first, &first_as_role, "off", Verdict::Fault),
    ] {
        set_commits(owner, setting).await;
        let store = Pg::connect(&user.url()).await.unwrap();
        let (verdict, words) = finding(&store, "durable commits").await;
        assert_eq!(verdict, expected, "{words}");
        assert!(words.contains(&format!("synchronous_commit is {setting}")), "{words}");
    }
}
