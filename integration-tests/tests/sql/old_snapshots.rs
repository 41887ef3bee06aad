//! PostgreSQL keeps a copy of a lock's row for each write, while any snapshot is older.

use integration_tests::{SOON, attached, clean_command, fence, released_binary, writer};
use leasehold::{Mode, Store};
use leasehold_conformance::fault::{Fault, Faulty, Op, Pause, Plan};
use serde_json::Value;

use super::bank::{bank, store_at};
use super::driver::Sql;

const WRITES: u64 = 2000;

#[tokio::test]
async fn the_row_stays_small_however_many_handles_write() {
    let database = bank().await;
    let store = store_at(&database);
    let held = writer(&store, "job", 1).await.fence().clone();
    for _ in 0..70 {
        attached(&store, held.clone()).put("key", "").await.unwrap();
    }
    let receipts = store.head(&held, SOON).await.unwrap().receipts;
    assert_eq!(receipts.len(), 16 + 64 * 24);
    assert_eq!(store.claim(&held, SOON).await.unwrap().receipts, receipts);

    let mut report = database.connection().await;
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM accounts";
    leasehold_postgres::PostgresStore::run(&mut report, begin).await.unwrap();
    let writes = format!(
        "DO $$ DECLARE head bigint; receipts bytea; BEGIN
            SELECT * INTO head, receipts FROM leasehold.claim('{held}');
            FOR i IN 1..{WRITES} LOOP
                SELECT number INTO head FROM leasehold.write('{held}', head, receipts, NULL, '{{}}', '{{}}', '{{}}', '{{}}');
                COMMIT;
            END LOOP;
        END $$"
    );
    database.execute(&writes).await;
    assert_eq!(database.number("SELECT count(*) FROM leasehold.data").await, 2);

    // The first also loads the catalogs.
    let claim = |token| format!("SELECT leasehold.claim('{}')", fence("job", Mode::Writer, token));
    let explain = format!("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {}", claim(3));
    let output = database.psql().args(["-c", &claim(2), "-c", &explain]).output().await.unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let plan: Value = serde_json::from_str(output.split_once('\n').unwrap().1).unwrap();
    let buffers = plan[0]["Plan"]["Shared Hit Blocks"].as_u64().unwrap();
    assert!(buffers < WRITES / 6, "{buffers}");
}

/// 0.1.0 sees only the receipts in the row, and passes those on.
#[tokio::test]
async fn a_resend_is_not_applied_again_after_a_write_of_the_first_version() {
    let database = bank().await;
    let store = store_at(&database);
    let held = writer(&store, "job", 1).await.fence().clone();
    for has_old_process in [false, true] {
        let (plan, pause) = (Plan::new(), Pause::new());
        plan.once(Op::Write, Fault::LoseReply);
        plan.once(Op::Write, Fault::PauseRequest(pause.clone()));
        let unlucky = attached(&Faulty::new(store.clone(), plan), held.clone());
        let others = async {
            pause.reached().await;
            for _ in 0..5 {
                attached(&store, held.clone()).put("key", "later").await.unwrap();
            }
            if has_old_process {
                let mut put = clean_command(released_binary());
                put.args(["--store", &database.url(), "put", "other", ""]);
                put.env("LEASEHOLD_FENCE", held.to_string());
                assert!(put.status().await.unwrap().success());
            }
            pause.resume();
        };
        let (put, ()) = tokio::join!(unlucky.put("key", "first"), others);
        assert_eq!(put.is_ok(), !has_old_process, "{put:?}");
        assert_eq!(unlucky.get("key").await.unwrap().unwrap(), b"later");
    }
}
