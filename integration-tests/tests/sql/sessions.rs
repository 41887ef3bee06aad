//! How many sessions a store keeps, and what it does when the server has no more.

use std::process::Stdio;

use futures_util::future::join_all;
use integration_tests::{
    DataDir, Database, Postgres, Proxy, SOON, eventually, fails_with, fence, writer,
};
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Fenced, Mode};
use leasehold_postgres::PostgresStore as Pg;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, Executor, PgConnection, PgPool};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::bank::{ACCOUNTS, ADD, bank, store_at};
use super::driver::Sql;
use super::findings::finding;
use super::links::{commits, holder};
use super::programs::leasehold;

async fn sessions_of_owner(database: &Database) -> i64 {
    let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'app'";
    Pg::run(&mut database.as_superuser().connection().await, sql).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_sleeping_task_run_keeps_one_session() {
    const RUNS: usize = 5;
    let (database, directory) = (bank().await, DataDir::create());
    let mut runs = Vec::new();
    for number in 0..RUNS {
        let mut run = leasehold(&directory, &database.url());
        run.args(["task", "run", &format!("job/{number}"), "--", "sh", "-c", "echo; exec cat"]);
        let mut run = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(run.stdout.take().unwrap());
        assert_eq!(output.read_line(&mut String::new()).await.unwrap(), 1);
        runs.push(run);
    }
    let one_each = async || sessions_of_owner(&database).await == RUNS as i64;
    eventually(SOON, "each has one session", one_each).await;
    for mut run in runs {
        assert!(run.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn requests_in_a_row_use_one_connection_and_one_round_trip_each() {
    let database = bank().await;
    let proxy = Proxy::start(database.address()).await;
    let holder = writer(&store_at(&database.via(proxy.address())), "job", 1).await;
    let before = proxy.requests();
    for _ in 0..20 {
        holder.put("key", "value").await.unwrap();
    }
    assert_eq!(proxy.total_connections(), 1);
    // A pause of a busy machine costs a ping.
    assert!((20..25).contains(&(proxy.requests() - before)), "{}", proxy.requests() - before);
}

#[tokio::test]
async fn a_store_keeps_one_session_after_a_burst() {
    let database = bank().await;
    let proxy = Proxy::start(database.address()).await;
    proxy.delay(std::time::Duration::from_millis(40));
    let store = store_at(&database.via(proxy.address()));
    let names = Vec::from_iter((0..32).map(|number| number.to_string()));
    let _holders = join_all(names.iter().map(|name| writer(&store, name, 1))).await;
    assert!((2..=8).contains(&proxy.total_connections()), "{}", proxy.total_connections());
    eventually(SOON, "one is left", async || sessions_of_owner(&database).await == 1).await;
}

#[tokio::test]
async fn on_a_full_server_transactions_share_what_is_open_and_a_newcomer_is_told_why() {
    // So that it takes few connections to fill it.
    let postgres = Postgres::start_with(&["max_connections=16"]).await;
    let (database, url) = (postgres.database(), postgres.database().url());
    database.execute(ACCOUNTS).await;
    let makers: [fn(&str) -> Pg; 2] =
        [|url| Pg::new(url).unwrap(), |url| Pg::from_pool(PgPool::connect_lazy(url).unwrap())];
    let mut holders = Vec::new();
    for (make, name) in makers.iter().zip(["url", "pool"]) {
        let holder = holder(&make(&url), name).await;
        assert!(commits(&holder, "SELECT").await);
        holders.push(holder);
    }
    // Not even a superuser's place is left, so the words are the same in every version.
    let mut others = Vec::new();
    while let Ok(other) = PgConnection::connect(&database.as_superuser().url()).await {
        others.push(other);
    }

    let slowly = format!("{ADD}; SELECT pg_sleep(0.05)");
    let crowd = holders.iter().flat_map(|holder| (0..30).map(|_| commits(holder, &slowly)));
    let newcomers = makers.map(async |make| {
        let data = Fenced::attach(make(&url), fence("new", Mode::Writer, 1));
        fails_with(ErrorKind::Unavailable, data.claim().await).to_string()
    });
    let directory = DataDir::create();
    let mut run = leasehold(&directory, &url);
    let run =
        run.env("LEASEHOLD_TIMEOUT", "2s").args(["task", "run", "job", "--", "true"]).output();
    let (committed, errors, run) = tokio::join!(join_all(crowd), join_all(newcomers), run);
    assert_eq!(committed, [true; 60]);
    let run = run.unwrap();
    assert_eq!(run.status.code(), Some(69), "{run:?}");
    for said in errors.into_iter().chain([String::from_utf8(run.stderr).unwrap()]) {
        assert!(said.contains("too many clients"), "{said}");
    }
    let (verdict, words) = finding(holders[0].store(), "free connections").await;
    assert!(verdict == Verdict::Warning && words.contains("max_connections"), "{words}");
}

#[tokio::test]
async fn begin_quotes_a_server_that_has_no_connection_for_it() {
    let database = bank().await;
    let holder = holder(&store_at(&database), "job").await;
    let limit = format!("ALTER DATABASE {} CONNECTION LIMIT 0", database.name());
    database.as_superuser().execute(&limit).await;
    let error = fails_with(ErrorKind::Unavailable, holder.begin().await);
    assert!(error.to_string().contains("too many connections for database"), "{error}");
}

#[tokio::test]
async fn own_sessions_follow_the_pools_hook_and_its_rotated_password() {
    let database = bank().await;
    let wrong = database.url().replace(Postgres::shared().await.password(), "old");
    let pool = PgPoolOptions::new().after_connect(|connection, _| {
        Box::pin(async {
            connection.execute("SET default_transaction_read_only = on").await.map(drop)
        })
    });
    let from_pool = Pg::from_pool(pool.connect_lazy(&wrong).unwrap());
    for store in [&from_pool, &Pg::new(&wrong).unwrap()] {
        assert_eq!(finding(store, "primary").await.0, Verdict::NotChecked);
        let options = (*store.pool().connect_options()).clone();
        store.pool().set_connect_options(options.password(Postgres::shared().await.password()));
        assert_eq!(finding(store, "primary").await.0, Verdict::Passed);
    }
    assert_eq!(finding(&from_pool, "read-only default").await.0, Verdict::Warning);
}
