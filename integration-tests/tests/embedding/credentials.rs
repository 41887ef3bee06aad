//! Passwords that change while locks are held.

use std::convert::Infallible;
use std::future::ready;

use etcd_client::{Client, ConnectOptions};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use integration_tests::{
    Etcd, NAME, Redis, SOON, Waiter, eventually, fails_with, run_on, until_renewed,
};
use leasehold::{Backend, ErrorKind, Fenced, Locks, Store};
use leasehold_etcd::{EtcdBackend, EtcdStore};
use leasehold_redis::deadpool_redis::{Manager, Pool};
use leasehold_redis::{RedisBackend, RedisStore};
use redis::{AsyncConnectionConfig, BasicAuth, RedisResult, StreamingCredentialsProvider};
use tokio::sync::watch;

use super::patient;
use crate::clusters::workload::{count, increment};

/// The latest user, whose password is its name backwards.
#[derive(Clone)]
struct Provider(watch::Receiver<&'static str>);

fn account(user: &str) -> (String, String) {
    (user.to_owned(), user.chars().rev().collect())
}

impl StreamingCredentialsProvider for Provider {
    fn subscribe(&self) -> BoxStream<'static, RedisResult<BasicAuth>> {
        let mut users = self.0.clone();
        users.mark_changed();
        let next = async |mut users: watch::Receiver<&'static str>| {
            users.changed().await.ok()?;
            let (user, password) = account(&users.borrow_and_update());
            Some((Ok(BasicAuth::new(user, password)), users))
        };
        stream::unfold(users, next).boxed()
    }
}

async fn hold_with_a_waiter<S: Store + Clone>(
    backend: impl Backend,
    store: S,
) -> (Fenced<S>, Waiter) {
    let locks = patient(backend);
    let held = locks.lock(NAME).claim(&store).await.unwrap();
    increment(&held).await;
    (held, Waiter::queue(locks.lock(NAME), &locks, NAME).await)
}

async fn all_goes_on<S: Store>((held, waiter): (Fenced<S>, Waiter)) {
    until_renewed(held.guard().unwrap()).await;
    increment(&held).await;
    assert_eq!(count(&held).await, 2);
    held.release().await.unwrap();
    waiter.granted_within(SOON).await.release().await.unwrap();
}

run_on!(no_lease_is_lost_when_redis_changes_users: by_url = ready(false), by_pool = ready(true));
async fn no_lease_is_lost_when_redis_changes_users(by_pool: bool) {
    let redis = Redis::start_with(&["--requirepass", "admin"]).await;
    for (user, password) in ["first", "second"].map(account) {
        redis
            .command(&["ACL", "SETUSER", &user, "on", &format!(">{password}"), "~*", "&*", "+@all"])
            .await;
    }
    let ((user, users), url) = (watch::channel("first"), format!("redis://{}", redis.address()));
    let (backend, store) = if by_pool {
        let settings = AsyncConnectionConfig::new().set_credentials_provider(Provider(users));
        let pool = Pool::builder(Manager::new_with_config(url, settings).unwrap()).build().unwrap();
        (RedisBackend::from_pool(pool.clone()), RedisStore::from_pool(pool))
    } else {
        let backend = RedisBackend::with_credentials(&url, Provider(users.clone())).unwrap();
        (backend, RedisStore::with_credentials(&url, Provider(users)).unwrap())
    };
    let holding = hold_with_a_waiter(backend, store).await;
    let all_are = async |user: &str| {
        let clients: String = redis.query(&["CLIENT", "LIST"]).await;
        let mut ours = clients.lines().filter(|it| !it.contains("user=default"));
        // A pool's subscription misses a login that comes before its first ping, and lasts until it is closed.
        let listens = clients.lines().any(|it| it.contains(" sub=1") && it.contains("cmd=ping"));
        listens && ours.all(|it| it.contains(&format!("user={user}")))
    };
    eventually(SOON, "the waiter has subscribed", || all_are("first")).await;

    user.send("second").unwrap();
    eventually(SOON, "every connection has the new user", || all_are("second")).await;
    redis.command(&["ACL", "DELUSER", "first"]).await;
    redis.command(&["CLIENT", "KILL", "USER", "second"]).await;
    all_goes_on(holding).await;
}

run_on!(no_lease_is_lost_when_etcd_changes_users: by_url = ready(false), by_client = ready(true));
async fn no_lease_is_lost_when_etcd_changes_users(by_client: bool) {
    let etcd = Etcd::start_with_auth().await;
    let mut root = etcd.client().await;
    for (user, password) in ["first", "second"].map(account) {
        root.user_add(&*user, password, None).await.unwrap();
        root.user_grant_role(user, "root").await.unwrap();
    }
    let ((user, users), url) = (watch::channel("first"), format!("etcd://{}", etcd.address()));
    let options = ConnectOptions::new().with_user("first", "tsrif");
    let mut client = Client::connect([etcd.address().to_string()], Some(options)).await.unwrap();
    let provider = move || ready(Ok::<_, Infallible>(account(&users.borrow())));
    let (backend, store) = if by_client {
        (EtcdBackend::from_client(client.clone()), EtcdStore::from_client(client.clone()))
    } else {
        let backend = EtcdBackend::with_credentials(&url, provider.clone()).unwrap();
        (backend, EtcdStore::with_credentials(&url, provider).unwrap())
    };
    let holding = hold_with_a_waiter(backend, store).await;

    user.send_replace("second");
    client.update_user(Some(account("second"))).await.unwrap();
    root.user_delete("first").await.unwrap();
    all_goes_on(holding).await;
}

#[tokio::test]
async fn a_failing_provider_is_named_and_not_quoted() {
    let url = format!("etcd://{}", Etcd::shared().await.address());
    let backend = EtcdBackend::with_credentials(&url, || ready(Err("hunter2 is stale"))).unwrap();
    let locks = Locks::builder(backend).timeout(SOON / 10).build().unwrap();
    let message = fails_with(ErrorKind::Unavailable, locks.status(NAME).await).to_string();
    assert!(message.contains("provider") && !message.contains("hunter2"), "{message}");
}
