//! Writes whose fate their handle does not know, and stores that lose what they acknowledged.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{
    Kind, LONG_TTL, NAME, SOON, Target, eventually, leasehold_command, run_on, unique,
};
use leasehold::{Error, ErrorKind, Fenced, Locks, MemoryBackend, Store};

use super::late_requests::{deliver_late, until_quiet};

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

run_on!(a_write_in_doubt_arrives_after_a_read: redis, etcd, postgres, mysql, mariadb);
async fn a_write_in_doubt_arrives_after_a_read(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let locks = locks();
    let account = claim(&locks, &target.url_via(&proxy)).await;
    account.put("balance", "opening").await.unwrap();
    let hasty = account.clone().with_timeout(Duration::from_secs(1));
    // A pool may test its connection first, and then the write itself was not held.
    eventually(SOON, "a write is held on its way", || async {
        assert_eq!(balance(&account).await, "opening");
        // It also pings the connection that the read gave back, and is without it until the answer.
        until_quiet(&proxy).await;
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
    deliver_late(&proxy).await;
    assert_eq!(balance(&claim(&locks, &target.store_url()).await).await, "opening");
}

run_on!(a_store_is_restored_under_a_live_holder: redis, redis_cluster, etcd);
async fn a_store_is_restored_under_a_live_holder(kind: Kind) {
    let (target, locks) = (Target::private(kind).await, locks());
    let writer = claim(&locks, &target.store_url()).await;
    let reader = Fenced::attach(target.store(), writer.fence().clone()).with_timeout(SOON);
    writer.put("balance", "saved").await.unwrap();
    let lose_a_write = async {
        writer.put("balance", "lost").await.unwrap();
        assert_eq!(balance(&reader).await, "lost");
    };
    if kind == Kind::Etcd {
        let snapshot = target.etcd().snapshot().await;
        lose_a_write.await;
        target.etcd().restore(&snapshot).await;
    } else {
        let snapshot = target.redis().snapshot().await;
        lose_a_write.await;
        target.redis().restore(&snapshot).await;
    }

    // A new process cannot know, and the server is up once it has been answered.
    let newcomer = Fenced::attach(target.store(), writer.fence().clone()).with_timeout(SOON);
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
    let target = Target::private(kind).await;
    let account = claim(&locks(), &target.store_url()).await;
    // This server has no replica to acknowledge the write.
    let url = format!("{}?replicas=1", target.store_url());
    for words in [&["put", "balance", "10"][..], &["delete", "balance"]] {
        let mut command = leasehold_command();
        command.args(["--namespace", target.namespace.as_str()]);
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
