//! Two processes under one fence that run the same step at once.

use integration_tests::{Database, Kind, attached, fails_with, run_on, writer};
use leasehold::{Batch, ErrorKind, Task};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{bank, bank_at, postgres_bank, sqlite_bank, store_at};
use super::driver::Sql;
use super::latch::{Latch, await_waiting};
use super::memory_leases::task_in;

const LEVELS: [&str; 3] = ["read committed", "repeatable read", "serializable"];
const BOOKINGS: &str = "SELECT count(*) FROM bookings";

run_on!(one_commits_and_the_other_replays as one_thread: postgres, pgbouncer);
run_on!(
    a_twin_whose_rows_collide_replays
    as one_thread: postgres = postgres_bank(), sqlite = sqlite_bank()
);

async fn twins<S: Sql>([ours, theirs]: &[S; 2]) -> [Task<S>; 2] {
    let task = task_in(ours).await;
    let twin = Task::attach(attached(theirs, task.data().fence().clone())).await.unwrap();
    [task, twin]
}

/// Stops every change of a key, after its conditions have been checked.
async fn stop_changes(database: &Database) -> Latch {
    let trigger = format!(
        "CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM {}; RETURN NEW; END $$;
         CREATE TRIGGER stop BEFORE INSERT ON leasehold.data FOR EACH ROW EXECUTE FUNCTION stop()",
        Latch::PASS
    );
    database.execute(&trigger).await;
    Latch::close(database).await
}

async fn book<S: Sql>(task: &Task<S>, id: i64) -> leasehold::Result<Option<i64>> {
    let insert = format!("INSERT INTO bookings VALUES ({id}) RETURNING id");
    task.step("book", &()).transact(async |tx| S::run(tx, &insert).await).await
}

async fn one_commits_and_the_other_replays(kind: Kind) {
    for level in LEVELS {
        let direct = bank_at(level).await;
        let database = direct.through(kind).await;
        database.execute("CREATE TABLE bookings (id bigint)").await;
        let [task, twin] = twins(&[store_at(&database), store_at(&database)]).await;
        let latch = stop_changes(&direct).await;
        let (first, second, ()) = tokio::join!(book(&task, 1), book(&twin, 2), async {
            await_waiting(&direct, 2).await;
            latch.open().await;
        });
        assert_eq!(task.data().store().unfenced(BOOKINGS).await, Some(1), "{level}");
        assert_eq!(first.unwrap(), second.unwrap(), "{level}");
    }
}

async fn a_twin_whose_rows_collide_replays<S: Sql>(stores: [S; 2]) {
    stores[0].unfenced("CREATE TABLE bookings (id bigint PRIMARY KEY)").await;
    let [task, twin] = twins(&stores).await;
    for id in 0..20 {
        let insert = format!("INSERT INTO bookings VALUES ({id}) RETURNING id");
        let book = async |task: &Task<S>| {
            task.step(id.to_string(), &()).transact(async |tx| S::run(tx, &insert).await).await
        };
        let (first, second) = tokio::join!(book(&task), book(&twin));
        assert_eq!([first.unwrap(), second.unwrap()], [Some(id); 2]);
    }
}

#[tokio::test]
async fn a_transaction_does_not_commit_into_a_task_that_is_ending() {
    for level in LEVELS {
        let database = bank_at(level).await;
        database.execute("CREATE TABLE bookings (id bigint)").await;
        let [task, twin] = twins(&[store_at(&database), store_at(&database)]).await;
        let latch = stop_changes(&database).await;
        let late = async {
            await_waiting(&database, 1).await;
            let open = async {
                await_waiting(&database, 2).await;
                latch.open().await;
            };
            tokio::join!(book(&twin, 1), open).0
        };
        let (finished, booked) = tokio::join!(task.finish(&()), late);
        finished.unwrap();
        booked.unwrap_err();
        assert_eq!(task.data().store().unfenced(BOOKINGS).await, Some(0), "{level}");
    }
}

/// 0.1.0 sends its COMMIT apart, and can freeze before it.
#[tokio::test]
async fn an_uncommitted_record_holds_up_a_write_that_requires_its_absence_but_no_claim() {
    let database = bank().await;
    let (store, others) = (store_at(&database), store_at(&database));
    let holder = writer(&store, "job", 1).await;
    for (key, is_frozen) in [("a", false), ("b", true)] {
        let mut tx = holder.begin().await.unwrap();
        let apply = format!(
            "SELECT leasehold.apply(leasehold.parse('{}'), '{{{key}}}', '{{NULL}}', '{{{key}}}', '{{v}}')",
            holder.fence()
        );
        Pg::run(&mut tx, &apply).await.unwrap().unwrap();
        let write = holder.write(Batch::new().require(key, None).put("other", ""));
        let (written, committed) = tokio::join!(write, async {
            await_waiting(&database, 1).await;
            if is_frozen {
                writer(&others, "job", 2).await.put(key, "successor").await.unwrap();
            }
            tx.commit().await
        });
        assert_eq!(committed.is_err(), is_frozen);
        fails_with(if is_frozen { ErrorKind::Fenced } else { ErrorKind::Conflict }, written);
    }
}
