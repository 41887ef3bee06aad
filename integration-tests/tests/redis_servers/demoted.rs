//! The server is a replica, or becomes one under open connections.

use integration_tests::{NAME, Port, Proxy, Redis, SOON, fence};
use leasehold::adapter::{Keyspace, Request, View};
use leasehold::{Backend, ErrorKind, Mode, Name, Namespace, Query, Store};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisReads};

use super::clients::{BRIEF, locks, locks_within, says, store};

/// It keeps its data, which falls behind from now on.
async fn demote(redis: &Redis, absent_primary: &Port) {
    redis.command(&["REPLICAOF", "127.0.0.1", &absent_primary.number().to_string()]).await;
}

#[tokio::test]
async fn no_open_connection_answers_from_a_demoted_primary() {
    let (redis, absent) = (Redis::start().await, Port::reserve());
    let (namespace, name, all) = (Namespace::default(), Name::new(NAME).unwrap(), Query::all());
    let keyspace = Keyspace::new(namespace.clone());
    let data = locks(&redis.url()).lock(NAME).claim(&store(&redis.url())).await.unwrap();
    // One client for each request, since the first refusal makes a client connect anew.
    let stores = [(); 4].map(|()| store(&redis.url()));
    let backends = [(); 4].map(|()| RedisBackend::new(&redis.url()).unwrap());
    for (store, backend) in stores.iter().zip(&backends) {
        store.head(data.fence(), SOON).await.unwrap();
        backend.status(&keyspace, &name, SOON).await.unwrap();
    }
    let request = Request::new(keyspace.clone(), Name::new("other").unwrap(), SOON);
    let absent_lease = backends[0].ticket(request);
    assert_eq!(absent_lease.renew(SOON).await.unwrap(), None);
    let (data, stale) = (data.with_timeout(BRIEF), fence(NAME, Mode::Writer, 1));
    demote(&redis, &absent).await;

    for result in [
        stores[0].get(View::fenced(data.fence()), "key", SOON).await.map(drop),
        stores[1].head(&stale, SOON).await.map(drop),
        stores[2].names(&namespace, "open", &all, SOON).await.map(drop),
        stores[3].marks(&namespace, &all, SOON).await.map(drop),
        absent_lease.renew(SOON).await.map(drop),
        backends[1].status(&keyspace, &name, SOON).await.map(drop),
        backends[2].list(&keyspace, &Query::prefix("none"), SOON).await.map(drop),
        data.read_commands::<()>(&[cmd("GET").arg("own").clone()]).await,
    ] {
        says(result, ErrorKind::Unavailable, &["READONLY"]);
    }
}

#[tokio::test]
async fn a_replica_grants_nothing_even_if_it_takes_writes() {
    let (redis, absent) = (Redis::start().await, Port::reserve());
    demote(&redis, &absent).await;
    redis.command(&["CONFIG", "SET", "replica-read-only", "no"]).await;
    let acquired = locks_within(&redis.url(), BRIEF).lock(NAME).await;
    says(acquired, ErrorKind::Unavailable, &["is a replica", "primary"]);
    assert_eq!(redis.query::<u32>(&["DBSIZE"]).await, 0);
}

#[tokio::test]
async fn a_client_leaves_a_replica_that_says_masterdown() {
    let ((old, new), absent) = (tokio::join!(Redis::start(), Redis::start()), Port::reserve());
    let address = Proxy::start(old.address()).await;
    let backend = RedisBackend::new(&old.url_via(&address)).unwrap();
    let (keyspace, name) = (Keyspace::new(Namespace::default()), Name::new(NAME).unwrap());
    backend.status(&keyspace, &name, SOON).await.unwrap();
    old.command(&["CONFIG", "SET", "replica-serve-stale-data", "no"]).await;
    demote(&old, &absent).await;
    address.redirect(new.address());

    says(backend.status(&keyspace, &name, SOON).await, ErrorKind::Unavailable, &["MASTERDOWN"]);
    backend.status(&keyspace, &name, SOON).await.unwrap();
}
