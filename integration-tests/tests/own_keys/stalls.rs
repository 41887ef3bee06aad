//! An old holder stops at each step of adding to a list, a successor runs, and the old one resumes.

use integration_tests::{Kind, SOON, eventually, fails_with, run_on};
use leasehold::ErrorKind::{Fenced, Indeterminate};

use super::own_key::OwnKey;

async fn stalled_before_its_claim(kind: Kind) {
    let key = OwnKey::on(kind).await;
    let old = key.holder(1);
    key.holder(2).add("new").await.unwrap();
    fails_with(Fenced, old.add("old").await);
    // Nor does it help to skip the claim.
    fails_with(Fenced, key.holder(1).write("old").await);
    fails_with(Fenced, key.holder(1).read().await);
    assert_eq!(key.stored().await, "new");
}

async fn stalled_after_its_read(kind: Kind) {
    let key = OwnKey::on(kind).await;
    let (old, new) = (key.holder(1), key.holder(2));
    old.add("first,").await.unwrap();
    let stale = old.read().await.unwrap();
    // The successor has written nothing yet, so only its claim can keep the old holder out.
    new.claim().await.unwrap();
    let list = new.read().await.unwrap();
    fails_with(Fenced, old.write_plainly(&(stale + "old")).await);
    assert_eq!(key.stored().await, "first,");
    new.write(&(list + "new")).await.unwrap();
    assert_eq!(key.stored().await, "first,new");
}

async fn stalled_after_its_check(kind: Kind) {
    let key = OwnKey::on(kind).await;
    let old = key.holder(1);
    old.claim().await.unwrap();
    let stale = old.read().await.unwrap() + "old";
    old.check().await.unwrap();
    key.holder(2).add("new").await.unwrap();
    fails_with(Fenced, old.write(&stale).await);
    assert_eq!(key.stored().await, "new");

    // The control: the same write without the fence loses the successor's update.
    key.write_unfenced(&stale).await;
    assert_eq!(key.stored().await, "old");
}

async fn stalled_with_its_write_on_the_way(kind: Kind) {
    let key = OwnKey::on(kind).await;
    let old = key.holder(1);
    old.claim().await.unwrap();
    let (write, connection) = key.hold_write(&old, "the old item").await;
    key.holder(2).add("new").await.unwrap();
    connection.deliver_held().await;
    fails_with(Fenced, write.await);
    assert_eq!(key.stored().await, "new");
}

async fn a_write_whose_reply_is_lost_is_not_resent(kind: Kind) {
    let key = OwnKey::on(kind).await;
    let holder = key.holder(1);
    holder.claim().await.unwrap();
    let (write, connection) = key.hold_write(&holder, "only once").await;
    connection.drop_replies();
    connection.deliver_held().await;
    eventually(SOON, "it is applied", || async { key.stored().await == "only once" }).await;
    key.write_unfenced("a resend would replace this").await;
    connection.kill();
    fails_with(Indeterminate, write.await);
    assert_eq!(holder.read().await.unwrap(), "a resend would replace this");
}

async fn awkward_names_keys_and_values_stay_data(kind: Kind) {
    let mut key = OwnKey::on(kind).await;
    for text in ["'", "\"", "]] end --", "%s%2F", "\\", "{a}", "{}", "}{", "a}", " *", "鍵🔒"] {
        key.use_name(text);
        let (holder, value) = (key.holder(1), format!("{text}\0\r\n"));
        holder.add(&value).await.unwrap();
        holder.write(&(holder.read().await.unwrap() + text)).await.unwrap();
        assert_eq!(key.stored().await, value + text);
    }
}

run_on!(
    stalled_before_its_claim,
    stalled_after_its_read,
    stalled_after_its_check,
    stalled_with_its_write_on_the_way,
    a_write_whose_reply_is_lost_is_not_resent,
    awkward_names_keys_and_values_stay_data
    as one_thread: redis, redis_cluster, etcd
);

#[tokio::test]
async fn a_redis_connection_that_died_idle_costs_no_write() {
    let key = OwnKey::on(Kind::Redis).await;
    let holder = key.holder(1);
    holder.add("first").await.unwrap();
    key.proxy.kill_connections();
    holder.write("second").await.unwrap();
    key.proxy.kill_connections();
    holder.write_plainly("third").await.unwrap();
    assert_eq!(key.stored().await, "third");
}
