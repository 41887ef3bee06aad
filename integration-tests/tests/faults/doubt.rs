//! Writes whose fate their handle does not know, and stores that lose what they acknowledged.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{Postgres, Proxy, eventually, unique};
use leasehold::{Error, ErrorKind, Fenced, Locks, MemoryBackend, Store};

use crate::support::*;

type Account = Fenced<Arc<dyn Store>>;

fn locks() -> Locks {
    let builder = Locks::builder(MemoryBackend::new()).namespace(unique("doubt"));
    builder.ttl(LONG_TTL).timeout(SOON).build().unwrap()
}

async fn claim(locks: &Locks, url: &str) -> Account {
    locks.lock(NAME).claim(&leasehold_connect::store(url).unwrap()).await.unwrap()
}

async fn balance(account: &Account) -> String {
    String::from_utf8(account.get("balance").await.unwrap().unwrap()).unwrap()
}

run_on!(a_write_in_doubt_arrives_after_a_read: redis, etcd);
async fn a_write_in_doubt_arrives_after_a_read(kind: Kind) {
    let site = Site::shared(kind).await;
    let proxy = site.proxy().await;
    late_write_changes_nothing(&proxy, &site.url_via(&proxy), &site.store_url()).await;
}

#[test]
fn a_write_in_doubt_arrives_after_a_read_on_postgres() {
    run(async {
        let postgres = Postgres::shared().await;
        let (database, proxy) = (postgres.database(), Proxy::start(postgres.address()).await);
        let distant = database.via(proxy.address()).url();
        late_write_changes_nothing(&proxy, &distant, &database.url()).await;
    });
}

async fn late_write_changes_nothing(proxy: &Proxy, url_via_proxy: &str, url: &str) {
    let locks = locks();
    let account = claim(&locks, url_via_proxy).await;
    account.put("balance", "opening").await.unwrap();
    let hasty = account.clone().with_timeout(Duration::from_secs(1));
    // A pool may test its connection first, and then the write itself was not held.
    eventually(SOON, "a write is held on its way", || async {
        assert_eq!(balance(&account).await, "opening");
        proxy.hold_requests();
        proxy.freeze();
        let error = hasty.put("balance", "belated").await.unwrap_err();
        let retries = proxy.connections().into_iter().filter(|it| it.held_requests() == 0);
        retries.for_each(|connection| connection.kill());
        proxy.thaw();
        error.kind() == ErrorKind::Indeterminate
    })
    .await;

    assert_eq!(balance(&account).await, "opening");
    account.release().await.unwrap();
    deliver_late(proxy).await;
    assert_eq!(balance(&claim(&locks, url).await).await, "opening");
}

run_on!(a_store_is_restored_under_a_live_holder: redis, redis_cluster, etcd);
async fn a_store_is_restored_under_a_live_holder(kind: Kind) {
    let (site, locks) = (Site::private(kind).await, locks());
    let writer = claim(&locks, &site.store_url()).await;
    let reader = Fenced::attach(site.store(), writer.fence().clone()).with_timeout(SOON);
    writer.put("balance", "saved").await.unwrap();
    let lose_a_write = async {
        writer.put("balance", "lost").await.unwrap();
        assert_eq!(balance(&reader).await, "lost");
    };
    if kind == Kind::Etcd {
        let snapshot = site.etcd().snapshot().await;
        lose_a_write.await;
        site.etcd().restore(&snapshot).await;
    } else {
        let snapshot = site.redis().snapshot().await;
        lose_a_write.await;
        site.redis().restore(&snapshot).await;
    }

    // A new process cannot know, and the server is up once it has been answered.
    let newcomer = Fenced::attach(site.store(), writer.fence().clone()).with_timeout(SOON);
    assert_eq!(balance(&newcomer).await, "saved");
    assert_gone_backwards(&reader.get("balance").await.unwrap_err());
    assert_gone_backwards(&writer.put("balance", "based on the lost one").await.unwrap_err());
    assert_eq!(writer.guard().unwrap().check().unwrap_err().kind(), ErrorKind::Fenced);
    assert_eq!(balance(&newcomer).await, "saved");
}

/// The kind is `Indeterminate` if a first try went into the connection that the restart broke.
fn assert_gone_backwards(error: &Error) {
    assert!(matches!(error.kind(), ErrorKind::Fenced | ErrorKind::Indeterminate), "{error:?}");
    assert!(error.to_string().contains("the store has gone backwards"), "{error}");
}

run_on!(the_command_says_what_settles_a_write_in_doubt: redis);
async fn the_command_says_what_settles_a_write_in_doubt(kind: Kind) {
    let site = Site::private(kind).await;
    let account = claim(&locks(), &site.store_url()).await;
    // This server has no replica to acknowledge the write.
    let url = format!("{}?replicas=1", site.store_url());
    for words in [&["put", "balance", "10"][..], &["delete", "balance"]] {
        let mut command = leasehold(&site.namespace);
        command.env("LEASEHOLD_FENCE", account.fence().to_string());
        let output = command.args(["--store", &url, "--timeout", "3"]).args(words).output();
        let output = output.await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(69), "{said}");
        assert!(
            said.contains("may have been applied") && said.contains("new `leasehold run`"),
            "{said}"
        );
    }
}
