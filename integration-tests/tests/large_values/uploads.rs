//! PostgreSQL gets a large batch in several messages, and still applies all of it or none.

use std::convert::Infallible;

use futures_util::future::try_join_all;
use integration_tests::{Kind, SOON, eventually, fails_with, run_on, writer};
use leasehold::adapter::{Lane, Write, Written};
use leasehold::{Batch, ErrorKind, Query, Store};

use super::noise;
use crate::sql::bank::{bank, bank_at, store_at};
use crate::sql::memory_leases::task_in;

const LARGE: usize = (1 << 20) + 1;
const SCRATCH_ROWS: &str = "SELECT count(*) FROM leasehold.data WHERE namespace <> 'leasehold'";

run_on!(a_batch_applies_whole_or_not_at_all: postgres, pgbouncer);

async fn a_batch_applies_whole_or_not_at_all(kind: Kind) {
    let database = bank().await;
    let store = store_at(&database.through(kind).await);
    let holder = writer(&store, "it's \\ é", 1).await;
    let old = holder.write(Batch::new().put("gone", "").put("large", "old")).await.unwrap();
    let values =
        [("'\"{é}\\", vec![7]), ("empty", vec![]), ("large", noise(LARGE)), ("z", vec![0; LARGE])];
    let batch =
        values.iter().fold(Batch::new().delete("gone"), |it, (key, value)| it.put(key, &value[..]));

    fails_with(ErrorKind::Conflict, holder.write(batch.clone().require("large", None)).await);
    assert_eq!(holder.get("large").await.unwrap().unwrap(), b"old");

    let mut version = holder.write(batch.clone().require("large", Some(old))).await.unwrap();
    for is_last in [false, true] {
        let found = try_join_all(values.iter().map(|(key, _)| holder.get_versioned(key))).await;
        for (found, (key, value)) in found.unwrap().into_iter().zip(&values) {
            assert!(found.is_some_and(|it| it.version == version && it.bytes == *value), "{key}");
        }
        assert_eq!(holder.keys(&Query::all()).await.unwrap().items.len(), values.len());
        let write = Write::new(&batch, 0, b"receipts");
        match store.write_in_lane(holder.fence(), Lane::new(1), write, SOON).await.unwrap() {
            Some(Written::Applied(new)) if !is_last => version = new,
            Some(Written::Moved(head)) if is_last => assert_eq!(head.receipts, b"receipts"),
            other => panic!("{other:?}"),
        }
    }

    let successor = writer(&store, "it's \\ é", 2).await;
    fails_with(ErrorKind::Fenced, holder.put("empty", noise(LARGE)).await);
    assert_eq!(successor.get("empty").await.unwrap().unwrap(), b"");
    assert_eq!(database.number(SCRATCH_ROWS).await, 0);
}

#[tokio::test]
async fn a_step_in_a_transaction_records_a_large_result() {
    for level in ["read committed", "serializable"] {
        let database = bank_at(level).await;
        let (task, result) = (task_in(&store_at(&database)).await, "a".repeat(LARGE));
        let step = task.step("big", &()).transact(async |_| Ok::<_, Infallible>(result.clone()));
        step.await.unwrap();
        task.release().await.unwrap();

        let task = task_in(&store_at(&database)).await;
        let replay = task.step("big", &()).transact(async |_| Ok::<_, Infallible>(String::new()));
        assert!(replay.await.unwrap() == result);
        assert_eq!(database.number(SCRATCH_ROWS).await, 0);
    }
}

#[tokio::test]
async fn an_upload_that_stalls_or_is_dropped_blocks_nobody() {
    let database = bank().await;
    let store = store_at(&database);
    let holder = writer(&store, "job", 1).await;
    let stall = "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END $$;
        CREATE TRIGGER stall AFTER INSERT ON leasehold.data FOR EACH ROW
            WHEN (NEW.namespace = chr(1)) EXECUTE FUNCTION stall();
        SELECT pg_advisory_lock(7)";
    let mut obstacle = database.connection().await;
    sqlx::raw_sql(stall).execute(&mut obstacle).await.unwrap();
    let count = async |condition: &str| {
        let sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()";
        database.number(&format!("{sessions} AND {condition}")).await
    };
    let take_over = async {
        eventually(SOON, "it stalls", async || count("wait_event = 'advisory'").await > 0).await;
        writer(&store_at(&database), "job", 2).await.put("key", "successor").await.unwrap();
    };
    tokio::select! {
        put = holder.put("key", noise(LARGE)) => panic!("{put:?}"),
        () = take_over => drop(obstacle),
    }

    // Its connection must not come back with the transaction open.
    writer(&store, "other", 1).await.put("key", "").await.unwrap();
    let is_open =
        "xact_start IS NOT NULL AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    eventually(SOON, "it has rolled back", async || count(is_open).await == 0).await;
    assert_eq!(database.number("SELECT count(*) FROM leasehold.data").await, 2);
}
