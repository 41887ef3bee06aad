//! The application's transactions, on connections that go silent.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use integration_tests::{Database, Kind, Proxy, SOON, eventually, run_on, writer};
use leasehold::Fenced;
use leasehold_postgres::PostgresStore as Pg;
use sqlx::PgPool;
use tokio::time::{sleep, timeout};

use super::bank::{ADD, bank, store_at};
use super::driver::Sql;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const POOL_SIZE: usize = 10;

run_on!(the_whole_pool_is_back_after_each_silence as one_thread: postgres, pgbouncer);

pub async fn holder(store: &Pg, name: &str) -> Fenced<Pg> {
    writer(store, name, 1).await.with_timeout(DEFAULT_TIMEOUT)
}

/// Whether `sql` is known to have committed. `begin` must hide what happens to connections.
pub async fn commits(holder: &Fenced<Pg>, sql: &str) -> bool {
    let mut tx = holder.begin().await.unwrap();
    Pg::run(&mut tx, sql).await.is_ok() && tx.commit().await.is_ok()
}

pub async fn fill_pool(holder: &Fenced<Pg>) {
    let all = try_join_all((0..POOL_SIZE).map(|_| holder.begin())).await.unwrap();
    try_join_all(all.into_iter().map(Pg::commit)).await.unwrap();
}

async fn behind_proxy(database: &Database) -> (Proxy, Database) {
    let proxy = Proxy::start(database.address()).await;
    let database = database.via(proxy.address());
    (proxy, database)
}

async fn the_whole_pool_is_back_after_each_silence(kind: Kind) {
    let (proxy, database) = behind_proxy(&bank().await.through(kind).await).await;
    // Connections then spend much of their time on the way back to the pool.
    proxy.delay(Duration::from_millis(10));
    let holder = holder(&store_at(&database), "job").await;
    let rounds = [const { AtomicUsize::new(0) }; POOL_SIZE];
    let callers = join_all(rounds.iter().map(async |rounds| {
        loop {
            let Ok(mut tx) = holder.begin().await else { continue };
            let work = async { Pg::run(&mut tx, "SELECT").await.and(tx.commit().await) };
            // Behind PgBouncer, only the application knows how long its statement may take.
            let limit = if kind == Kind::PgBouncer { Duration::from_secs(1) } else { SOON * 100 };
            rounds.fetch_add(matches!(timeout(limit, work).await, Ok(Ok(()))).into(), Relaxed);
        }
    }));
    let all_go_on = async || {
        let goals = rounds.each_ref().map(|rounds| rounds.load(Relaxed) + 3);
        let reached = async || rounds.iter().zip(goals).all(|(it, goal)| it.load(Relaxed) >= goal);
        eventually(SOON, "all callers go on", reached).await;
    };
    let silences = async {
        all_go_on().await;
        for _ in 0..4 {
            proxy.silence();
            all_go_on().await;
        }
    };
    tokio::select! {
        () = silences => {}
        _ = callers => {}
    }
    timeout(SOON, fill_pool(&holder)).await.expect("some of the pool is lost");
    holder.check().await.unwrap();
    let leaked = || proxy.connections().iter().any(|it| it.is_silent() && it.is_open());
    eventually(SOON, "the silent connections are closed", async || !leaked()).await;
}

#[tokio::test]
async fn a_pool_of_one_and_its_row_locks_are_freed_at_whichever_packet_it_goes_silent() {
    let database = bank().await;
    drop(writer(&store_at(&database), "schema", 1).await);
    // Gives the packets before and after the first transaction.
    let run = async |id: usize, silent_at: Option<usize>| {
        let (proxy, database) = behind_proxy(&database).await;
        let store = Pg::new(&format!("{}?connection_limit=1", database.url())).unwrap();
        let holder = holder(&store, &id.to_string()).await;
        let before = proxy.packets();
        silent_at.inspect(|packet| proxy.silence_at_packet(*packet));
        let upsert = format!(
            "INSERT INTO accounts VALUES ({id} + 10, 0) ON CONFLICT (id) DO UPDATE SET balance = 1"
        );
        let has_committed = commits(&holder, &upsert).await;
        eventually(SOON, "the connection is back", async || store.is_idle()).await;
        let after = proxy.packets();
        assert!(has_committed || silent_at.is_some());
        // The silence may be still to come.
        assert!(commits(&holder, &upsert).await || commits(&holder, &upsert).await);
        before..after
    };
    let packets = run(0, None).await;
    assert!(packets.len() > 8, "{packets:?}");
    timeout(SOON * 2, join_all(packets.map(|packet| run(packet, Some(packet))))).await.unwrap();
}

#[tokio::test]
async fn a_statement_on_a_silent_connection_fails_and_says_so() {
    let (proxy, database) = behind_proxy(&bank().await).await;
    let holder = holder(&store_at(&database), "account/1").await;
    let mut tx = holder.begin().await.unwrap();
    Pg::run(&mut tx, ADD).await.unwrap();
    proxy.silence();
    let error = timeout(SOON, tx.commit()).await.unwrap().unwrap_err();
    assert!(error.to_string().contains("silent"), "{error}");
    assert!(timeout(SOON, commits(&holder, ADD)).await.unwrap());
    assert_eq!(holder.store().balance(1).await, 5);
}

#[tokio::test]
async fn a_slow_statement_and_a_pause_in_a_transaction_are_not_taken_for_silence() {
    let holder = holder(&store_at(&bank().await), "job").await;
    let paused = async {
        let mut tx = holder.begin().await.unwrap();
        let large = "SELECT repeat('x', 1000) FROM generate_series(1, 30000)";
        let mut rows = sqlx::raw_sql(large).fetch(&mut *tx);
        futures_util::StreamExt::next(&mut rows).await.unwrap().unwrap();
        sleep(Duration::from_secs(4)).await;
        drop(rows);
        tx.commit().await.unwrap();
    };
    assert!(tokio::join!(commits(&holder, "SELECT pg_sleep(4)"), paused).0);
}

#[tokio::test]
async fn begin_gets_past_a_pool_whose_idle_connections_are_all_silent() {
    let database = bank().await;
    drop(writer(&store_at(&database), "schema", 1).await);
    let run = async |name: &str, make: fn(&str) -> Pg| {
        let (proxy, database) = behind_proxy(&database).await;
        let store = make(&database.url());
        let holder = holder(&store, name).await;
        fill_pool(&holder).await;
        eventually(SOON, "all are back", async || store.is_idle()).await;
        proxy.silence();
        assert!(commits(&holder, "SELECT").await, "{name}");
        holder.put("key", "value").await.unwrap();
        fill_pool(&holder).await;
    };
    tokio::join!(
        run("url", |url| Pg::new(url).unwrap()),
        run("pool", |url| Pg::from_pool(PgPool::connect_lazy(url).unwrap())),
    );
}

#[test]
fn a_store_outlives_the_runtime_that_first_used_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let first = runtime();
    let store = first.block_on(async {
        let store = store_at(&bank().await);
        assert!(commits(&holder(&store, "first").await, ADD).await);
        store
    });
    drop(first);
    runtime().block_on(async { assert!(commits(&holder(&store, "second").await, ADD).await) });
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_other_process_may_use_a_stores_relay() {
    let database = bank().await;
    let store = store_at(&database);
    let options = store.pool().connect_options();
    let folder = options.get_socket().unwrap().to_str().unwrap().replace('\0', "%40");
    let url = format!("{}?host={folder}", database.url());
    let output = database.psql().args(["-d", &url, "-c", "SELECT 1"]).output().await.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.contains("closed the connection") || said.contains("could not send"),
        "{output:?}"
    );
}
