//! Claims that read, and transactions that many names share, while another session has a mark locked.

use futures_util::future::join_all;
use integration_tests::{Kind, SOON, Target, fence, run_on, writer};
use leasehold::{Mode, Store};
use leasehold_postgres::PostgresStore;
use sqlx::PgConnection;
use tokio::time::timeout;

use super::driver::Sql;
use super::latch::await_waiting;

/// A session in which the holder of `job` has put "late", and not yet committed.
async fn write_under_way(target: &Target) -> PgConnection {
    let old = writer(&target.store(), "job", 1).await;
    let head = old.put("key", "early").await.unwrap();
    let write = format!(
        "BEGIN; SELECT FROM leasehold.write('{}', {head}, '', NULL, '{{}}', '{{}}', '{{key}}', '{{late}}')",
        old.fence()
    );
    let mut session = target.database().connection().await;
    sqlx::raw_sql(sqlx::AssertSqlSafe(write)).execute(&mut session).await.unwrap();
    session
}

run_on!(a_claim_reads_the_write_that_it_waited_for, a_locked_mark_holds_up_no_other_name as one_thread: postgres);

async fn a_claim_reads_the_write_that_it_waited_for(kind: Kind) {
    let target = Target::private(kind).await;
    let (mut session, store) = (write_under_way(&target).await, target.store());
    let commit = async {
        await_waiting(target.database(), 1).await;
        PostgresStore::run(&mut session, "COMMIT").await.unwrap();
    };
    let next = fence("job", Mode::Writer, 2);
    let (claimed, ()) = tokio::join!(store.claim_and_get(&next, "key", SOON), commit);
    assert_eq!(claimed.unwrap().read.unwrap().unwrap().bytes, b"late");
}

async fn a_locked_mark_holds_up_no_other_name(kind: Kind) {
    let target = Target::private(kind).await;
    let (mut session, store) = (write_under_way(&target).await, target.store());
    writer(&store, "first", 1).await.check().await.unwrap();
    let claim = async |name: String| {
        store.claim_and_get(&fence(&name, Mode::Writer, 2), "key", SOON * 2).await.unwrap()
    };
    // The first take every connection, so the locked name shares a transaction with the last.
    let others = join_all((0..20).map(|number| claim(format!("name-{number}"))));
    let mut locked = Box::pin(claim("job".into()));
    tokio::select! {
        biased;
        claimed = timeout(SOON, others) => drop(claimed.expect("the others were held up")),
        claimed = &mut locked => panic!("{claimed:?}"),
    }

    PostgresStore::run(&mut session, "COMMIT").await.unwrap();
    assert_eq!(locked.await.read.unwrap().unwrap().bytes, b"late");
}
