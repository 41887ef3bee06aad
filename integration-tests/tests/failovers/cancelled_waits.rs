//! A PostgreSQL commit whose wait for the standby is cancelled. The server only warns of that.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::future::join_all;
use integration_tests::{
    Certificates, PgBouncer, Postgres, PostgresPair, SOON, fails_with, resume, writer,
};
use leasehold::ErrorKind::Indeterminate;
use leasehold::{MemoryBackend, Query};
use leasehold_postgres::PostgresStore as Pg;
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::replicated::{BRIEFLY, await_absent_standby, tasks, unfinished_until};

fn of_pool(url: &str) -> Pg {
    Pg::from_pool(PgPool::connect_lazy(url).unwrap())
}

#[tokio::test]
async fn no_effect_runs_on_an_intent_that_the_standby_lacks() {
    let pair = PostgresPair::start_with(&["client_min_messages=error"]).await;
    let (database, bouncer) = (pair.primary().database(), PgBouncer::start(pair.primary()).await);
    let urls = [database.url(), database.via(bouncer.address()).url(), pair.url()];
    let mut stores = Vec::from_iter(urls.iter().map(|url| Pg::new(url).unwrap()));
    stores.push(of_pool(&database.url()));
    let (leases, effects) = (MemoryBackend::new(), AtomicU32::new(0));
    let effect = async |_| Ok::<_, Infallible>(effects.fetch_add(1, Relaxed));
    let mut runs = Vec::new();
    for (number, store) in stores.iter().enumerate() {
        runs.push(resume(&tasks(&leases, store, SOON), &number.to_string()).await);
    }

    pair.link().freeze();
    let looks = tasks(&leases, &stores[0], SOON);
    let steps = join_all(runs.iter().map(async |task| {
        // The resend finds the intent, and has its wait cancelled too.
        let seen = AtomicU32::new(0);
        unfinished_until("the intent", task.step("pay", &()).run(effect), async || {
            let steps = looks.steps(task.name().as_str(), &Query::all()).await.unwrap();
            seen.fetch_add(steps.items.len() as u32, Relaxed) > 10
        })
        .await;
    }));
    pair.primary().cancelling_waits(steps).await;
    assert_eq!(effects.load(Relaxed), 0);

    pair.fail_over().await;
    for (task, store) in runs.into_iter().zip(std::iter::repeat(&stores[2])) {
        task.data().release().await.unwrap();
        let task = resume(&tasks(&leases, store, SOON), task.name().as_str()).await;
        task.step("pay", &()).run(effect).await.unwrap();
    }
    assert_eq!(effects.load(Relaxed), 4);
}

/// The stores have connected before the server was given a standby.
#[tokio::test]
async fn no_kind_of_commit_succeeds() {
    let postgres = Postgres::start().await;
    let url = postgres.database().url();
    let make = || [Pg::new(&url).unwrap(), of_pool(&url)];
    let (leases, mut holders, mut runs) = (MemoryBackend::new(), Vec::new(), Vec::new());
    for (number, (for_values, for_steps)) in make().into_iter().zip(make()).enumerate() {
        holders.push(writer(&for_values, &format!("value/{number}"), 1).await);
        let tasks = tasks(&leases, &for_steps, BRIEFLY * 5);
        runs.push(resume(&tasks, &format!("task/{number}")).await);
    }
    await_absent_standby(&postgres).await;

    let puts = join_all(holders.iter().map(async |holder| {
        let holder = holder.clone().with_timeout(BRIEFLY * 3);
        for value in [vec![1], vec![1; 2 << 20]] {
            let error = holder.put("key", value).await.unwrap_err();
            assert!(error.is_transient() && error.to_string().contains("standby"), "{error}");
        }
    }));
    let steps = join_all(runs.iter().map(async |task| {
        let step = task.step("book", &()).transact(async |_| Ok::<_, Infallible>(()));
        fails_with(Indeterminate, step.await);
    }));
    let own = async {
        let transaction = runs[0].data().begin().await;
        let mut transaction = transaction.unwrap();
        sqlx::raw_sql("CREATE TABLE made ()").execute(&mut *transaction).await.unwrap();
        let error = transaction.commit().await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), "08007", "{error}");
    };
    postgres.cancelling_waits(async { tokio::join!(puts, steps, own) }).await;
}

#[tokio::test]
async fn the_relay_takes_the_certificates_of_an_applications_pool() {
    let certificates = Certificates::create();
    let postgres = Postgres::start_with_tls(&certificates).await;
    let options: PgConnectOptions = postgres.database().url().parse().unwrap();
    let options = options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert(certificates.ca());
    let key = std::fs::read(certificates.client_key()).unwrap();
    let options = options.ssl_client_cert(certificates.client_cert()).ssl_client_key_from_pem(key);
    let holder = writer(&Pg::from_pool(PgPool::connect_lazy_with(options)), "job", 1).await;
    await_absent_standby(&postgres).await;

    let holder = holder.with_timeout(BRIEFLY * 3);
    let error = fails_with(Indeterminate, postgres.cancelling_waits(holder.put("key", "")).await);
    assert!(error.to_string().contains("standby was cancelled"), "{error}");
}
