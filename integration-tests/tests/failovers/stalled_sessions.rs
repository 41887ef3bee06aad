//! PostgreSQL keeps a session that waits for a standby, even when its client has gone.

use futures_util::future::join_all;
use integration_tests::{
    PostgresPair, SOON, assert_found, attached, eventually, fails_with, fence, leasehold_command,
};
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Mode, Namespace, Result, Store};
use leasehold_postgres::PostgresStore as Pg;

use super::replicated::BRIEFLY;

/// As a new process would.
async fn claim(url: &str, number: usize, timeout: std::time::Duration) -> Result<()> {
    let holder = attached(&Pg::new(url)?, fence(&format!("job/{number}"), Mode::Writer, 1));
    holder.with_timeout(timeout).claim().await.map(drop)
}

#[tokio::test]
async fn failing_runs_leave_room_on_the_server_and_doctor_names_the_standby() {
    let pair = PostgresPair::start().await;
    let url = pair.primary().database().url();
    let empty = pair.primary().create_database().await;
    let store = Pg::connect(&url).await.unwrap();
    let expect = async |verdict, words| {
        assert_found(&store.inspect(&Namespace::default(), SOON).await, "replicas", verdict, words);
    };
    expect(Verdict::Passed, "").await;

    // Runs that fail one after another.
    pair.link().freeze();
    let stalled = "SELECT count(*) FROM pg_stat_activity \
        WHERE wait_event = 'SyncRep' AND query_start < now() - interval '1 second'";
    let database = pair.primary().database();
    tokio::select! {
        claimed = join_all((0..4).map(|number| claim(&url, number, SOON))) => panic!("{claimed:?}"),
        () = eventually(SOON, "they stall", async || database.number(stalled).await == 4) => {}
    }
    for refused in join_all((4..10).map(|number| claim(&url, number, BRIEFLY * 3))).await {
        let error = fails_with(ErrorKind::Unavailable, refused);
        assert!(error.to_string().contains("synchronous standby"), "{error}");
    }
    assert_eq!(pair.waiting().await, 4);
    expect(Verdict::Fault, "\"spare\" does not answer").await;
    pair.link().thaw();
    claim(&url, 10, SOON).await.unwrap();

    // Runs that fail at once.
    let stores = Vec::from_iter((0..80).map(|_| Pg::new(&url).unwrap()));
    let holders = join_all(stores.iter().enumerate().map(async |(number, store)| {
        let holder = attached(store, fence(&format!("crowd/{number}"), Mode::Writer, 1));
        holder.claim().await.unwrap().with_timeout(BRIEFLY * 3)
    }))
    .await;
    pair.standby().crash().await;
    for put in join_all(holders.iter().map(|holder| holder.put("key", ""))).await {
        assert!(put.unwrap_err().is_transient());
    }
    drop((holders, stores));
    let others = "SELECT count(*) FROM pg_stat_activity WHERE usename = current_user AND pid <> pg_backend_pid()";
    // Doctor's store has two.
    eventually(SOON, "a quarter is left", async || database.number(others).await <= 25 + 2).await;
    expect(Verdict::Fault, "\"spare\" is not connected").await;

    // Without a schema, not even a read gets through.
    let doctor = ["--store", &empty.url(), "--timeout", "3s", "doctor"];
    let output = leasehold_command().args(doctor).output().await.unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("\"spare\" is not"), "{output:?}");

    pair.standby().recover().await;
    pair.wait_until_healthy().await;
    claim(&url, 11, SOON).await.unwrap();
    eventually(SOON, "no session waits", async || pair.waiting().await == 0).await;
}
