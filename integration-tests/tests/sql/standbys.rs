//! Addresses and lists of hosts that lead to a server that takes no writes.

use std::time::Duration;

use integration_tests::{
    Port, Postgres, Proxy, SOON, attached, eventually, fails_with, reader, writer,
};
use leasehold::ErrorKind;
use leasehold::adapter::Verdict;
use leasehold_postgres::PostgresStore as Pg;
use sqlx::PgPool;

use super::bank::store_at;
use super::driver::Sql;
use super::findings::finding;
use super::links::{commits, fill_pool, holder};

const BRIEFLY: Duration = Duration::from_secs(2);

#[tokio::test]
async fn no_transaction_begins_on_a_standby_and_the_pool_comes_back() {
    let primary = Postgres::start().await;
    let proxy = Proxy::start(primary.address()).await;
    let url = primary.database().via(proxy.address()).url();
    let stores = [Pg::new(&url).unwrap(), Pg::from_pool(PgPool::connect_lazy(&url).unwrap())];
    let mut holders = Vec::new();
    for (number, store) in stores.iter().enumerate() {
        let reader = reader(store, &format!("read/{number}"), 1).await.with_timeout(BRIEFLY);
        holders.push((holder(store, &format!("write/{number}")).await, reader));
    }
    let standby = primary.start_replica().await;
    proxy.redirect(standby.address());
    proxy.kill_connections();

    for (_, reader) in &holders {
        let error = fails_with(ErrorKind::Unavailable, reader.begin().await);
        assert!(error.to_string().contains("primary"), "{error}");
    }
    let (verdict, words) = finding(&stores[0], "primary").await;
    assert!(verdict == Verdict::Fault && words.contains("standby"), "{words}");
    // The application's own use of its pool leaves it full of connections to the standby.
    let lent = futures_util::future::try_join_all((0..10).map(|_| stores[1].pool().acquire()));
    drop(lent.await.unwrap());

    proxy.redirect(primary.address());
    for (writer, _) in &holders {
        fill_pool(writer).await;
    }
}

#[tokio::test]
async fn several_hosts_lead_to_the_primary_and_to_its_successor() {
    let primary = Postgres::start().await;
    let fence = writer(&store_at(&primary.database()), "job", 1).await.fence().clone();
    let standby = primary.start_replica().await;
    let (closed, silent) = (Port::reserve(), Proxy::start(primary.address()).await);
    silent.freeze();
    // A killed server's sessions may linger.
    let direct = Proxy::start(primary.address()).await;
    let hosts = [closed.address(), silent.address(), standby.address(), direct.address()];
    let hosts = hosts.map(|host| host.to_string());
    let url = primary.database().via(direct.address()).url().replace(&hosts[3], &hosts.join(","));
    let store =
        Pg::new(&format!("{url}?target_session_attrs=read-write&connect_timeout=30")).unwrap();
    let holder = attached(&store, fence);
    // This standby would miss a write.
    holder.check().await.unwrap();
    assert!(commits(&holder, "CREATE TABLE made ()").await);

    let on_standby = primary.database().via(standby.address()).as_superuser();
    primary.server().kill().await;
    direct.kill_connections();
    let without_primary = url.replace(&format!("{},", hosts[1]), "");
    let error = fails_with(ErrorKind::Unavailable, Pg::connect(&without_primary).await).to_string();
    assert!(error.contains(&format!("{}: this server is a standby", hosts[2])), "{error}");

    on_standby.execute("SELECT pg_promote()").await;
    let port_of_pool = async || {
        let mut connection = store.pool().acquire().await.ok()?;
        Pg::run(&mut connection, "SELECT inet_server_port()::bigint").await.ok()?
    };
    let port = Some(standby.address().port().into());
    eventually(SOON, "the pool has moved", async || port_of_pool().await == port).await;
    holder.put("key", "value").await.unwrap();
    assert!(commits(&holder, "CREATE TABLE made_later ()").await);
}

#[tokio::test]
async fn a_server_that_is_read_only_as_a_whole_is_not_written_to() {
    let postgres = Postgres::start().await;
    let (url, superuser) = (postgres.database().url(), postgres.database().as_superuser());
    Pg::connect(&url).await.unwrap();
    for sql in ["ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()"] {
        superuser.execute(sql).await;
    }
    let is_fault = async || finding(&Pg::new(&url).unwrap(), "primary").await.0 == Verdict::Fault;
    eventually(SOON, "doctor finds it", is_fault).await;
    let error = fails_with(ErrorKind::Unavailable, Pg::connect(&url).await);
    assert!(error.to_string().contains("default_transaction_read_only"), "{error}");
}
