//! More transactions at once than there are connections.

use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Postgres, Proxy, SOON, attached, fails_with, writer};
use leasehold::{ErrorKind, Fenced, Task};
use leasehold_postgres::PostgresStore as Pg;
use leasehold_sqlite::SqliteStore;
use sqlx::postgres::PgPoolOptions;
use tokio::time::{sleep, timeout};

use super::bank::{bank, sqlite_bank, store_at};
use super::driver::Sql;
use super::memory_leases::task_in;

/// Far less than the whole crowd takes.
const TIMEOUT: Duration = Duration::from_secs(2);
const STEPS: i64 = 300;

/// `work_ms` makes the crowd outlast [`TIMEOUT`] on any machine.
async fn all_steps_succeed<S: Sql>(store: S, work_ms: u64) {
    store.unfenced("CREATE TABLE bookings (id bigint)").await;
    let holder = task_in(&store).await;
    let data = attached(&store, holder.data().fence().clone()).with_timeout(TIMEOUT);
    let task = Task::attach(data).await.unwrap();
    let book = async |id| {
        let step = task.step(format!("book/{id}"), &()).transact(async |tx| {
            sleep(Duration::from_millis(work_ms)).await;
            S::run(tx, &format!("INSERT INTO bookings VALUES ({id})")).await
        });
        step.await.unwrap();
    };
    join_all((0..STEPS).map(book)).await;
    assert_eq!(store.unfenced("SELECT count(*) FROM bookings").await, Some(STEPS));
}

#[tokio::test]
async fn hundreds_of_steps_succeed_on_a_distant_postgres() {
    let (database, proxy) = (bank().await, Proxy::start(Postgres::shared().await.address()).await);
    proxy.delay(Duration::from_millis(20));
    all_steps_succeed(store_at(&database.via(proxy.address())), 0).await;
}

#[tokio::test]
async fn hundreds_of_steps_succeed_on_sqlite() {
    let [store, _] = sqlite_bank().await;
    all_steps_succeed(store, 8).await;
}

#[tokio::test]
async fn sqlite_transactions_that_each_outlast_an_attempt_all_get_their_turn() {
    let [store, _] = sqlite_bank().await;
    store.unfenced("CREATE TABLE bookings (id bigint)").await;
    let holder = writer(&store, "job", 1).await.with_timeout(TIMEOUT);
    let transact = async |number| {
        let mut transaction = holder.begin().await.unwrap();
        sleep(TIMEOUT / 2).await;
        let book = format!("INSERT INTO bookings VALUES ({number})");
        SqliteStore::run(&mut transaction, &book).await.unwrap();
        transaction.commit().await.unwrap();
    };
    join_all((0..10).map(transact)).await;
    assert_eq!(store.unfenced("SELECT count(*) FROM bookings").await, Some(10));
}

#[tokio::test]
async fn large_writes_of_one_store_go_one_at_a_time() {
    let database = bank().await;
    let store = Pg::connect(&database.url()).await.unwrap();
    let count_overlaps = "CREATE TABLE overlaps_seen (key text);
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO overlaps_seen SELECT NEW.key WHERE NOT pg_try_advisory_xact_lock(1);
            PERFORM pg_sleep(0.5);
            RETURN NULL;
        END $$;
        CREATE TRIGGER linger AFTER INSERT ON leasehold.data FOR EACH ROW EXECUTE FUNCTION linger()";
    database.execute(count_overlaps).await;
    let put =
        async |name| writer(&store, name, 1).await.put("key", vec![7; 3 << 20]).await.unwrap();
    join_all(["a", "b", "c"].map(put)).await;
    assert_eq!(store.unfenced("SELECT count(*) FROM overlaps_seen").await, Some(0));
}

async fn holder_on(pool: PgPoolOptions, url: &str) -> Fenced<Pg> {
    let store = Pg::from_pool(pool.max_connections(1).connect_lazy(url).unwrap());
    writer(&store, "job", 1).await.with_timeout(TIMEOUT)
}

#[tokio::test]
async fn a_transaction_may_keep_the_last_connection_for_longer_than_the_timeout() {
    let holder = holder_on(PgPoolOptions::new(), &bank().await.url()).await;
    let first = holder.begin().await.unwrap();
    let (second, ()) = tokio::join!(holder.begin(), async {
        sleep(TIMEOUT + TIMEOUT / 2).await;
        first.commit().await.unwrap();
    });
    second.unwrap().commit().await.unwrap();
}

#[tokio::test]
async fn the_wait_ends_if_the_pool_lends_nothing_for_its_own_timeout() {
    let holder =
        holder_on(PgPoolOptions::new().acquire_timeout(TIMEOUT), &bank().await.url()).await;
    let _kept = holder.begin().await.unwrap();
    let refused = timeout(SOON, holder.begin()).await.unwrap();
    assert!(fails_with(ErrorKind::Unavailable, refused).to_string().contains("used up"));
}

#[tokio::test]
async fn the_wait_ends_if_the_server_is_silent() {
    let (database, proxy) = (bank().await, Proxy::start(Postgres::shared().await.address()).await);
    let pool = PgPoolOptions::new().acquire_timeout(SOON * 100);
    let holder = holder_on(pool, &database.via(proxy.address()).url()).await;
    let _kept = holder.begin().await.unwrap();
    proxy.freeze();
    for refused in timeout(SOON, join_all((0..50).map(|_| holder.begin()))).await.unwrap() {
        fails_with(ErrorKind::Unavailable, refused);
    }
}
