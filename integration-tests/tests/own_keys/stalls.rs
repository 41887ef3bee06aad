//! An old holder stops at each step of adding to a list, a successor runs, and the old one resumes.

use integration_tests::eventually;
use leasehold::ErrorKind::{Fenced, Indeterminate};

use crate::site::Site;
use crate::{PATIENCE, fails_with};

async fn stalled_before_its_claim(site: Site) {
    let old = site.holder(1);
    site.holder(2).add("new").await.unwrap();
    fails_with(Fenced, old.add("old").await);
    // Nor does it help to skip the claim.
    fails_with(Fenced, site.holder(1).write("old").await);
    fails_with(Fenced, site.holder(1).read().await);
    assert_eq!(site.stored().await, "new");
}

async fn stalled_after_its_read(site: Site) {
    let (old, new) = (site.holder(1), site.holder(2));
    old.add("first,").await.unwrap();
    let stale = old.read().await.unwrap();
    // The successor has written nothing yet, so only its claim can keep the old holder out.
    new.claim().await.unwrap();
    let list = new.read().await.unwrap();
    fails_with(Fenced, old.write_plainly(&(stale + "old")).await);
    assert_eq!(site.stored().await, "first,");
    new.write(&(list + "new")).await.unwrap();
    assert_eq!(site.stored().await, "first,new");
}

async fn stalled_after_its_check(site: Site) {
    let old = site.holder(1);
    old.claim().await.unwrap();
    let stale = old.read().await.unwrap() + "old";
    old.check().await.unwrap();
    site.holder(2).add("new").await.unwrap();
    fails_with(Fenced, old.write(&stale).await);
    assert_eq!(site.stored().await, "new");

    // The control: the same write without the fence loses the successor's update.
    site.write_unfenced(&stale).await;
    assert_eq!(site.stored().await, "old");
}

async fn stalled_with_its_write_on_the_way(site: Site) {
    let old = site.holder(1);
    old.claim().await.unwrap();
    let (write, connection) = site.hold_write(&old, "the old item").await;
    site.holder(2).add("new").await.unwrap();
    connection.deliver_held().await;
    fails_with(Fenced, write.await);
    assert_eq!(site.stored().await, "new");
}

async fn a_write_whose_reply_is_lost_is_not_resent(site: Site) {
    let holder = site.holder(1);
    holder.claim().await.unwrap();
    let (write, connection) = site.hold_write(&holder, "only once").await;
    connection.drop_replies();
    connection.deliver_held().await;
    eventually(PATIENCE, "it is applied", || async { site.stored().await == "only once" }).await;
    site.write_unfenced("a resend would replace this").await;
    connection.kill();
    fails_with(Indeterminate, write.await);
    assert_eq!(holder.read().await.unwrap(), "a resend would replace this");
}

async fn awkward_names_keys_and_values_stay_data(mut site: Site) {
    for text in ["'", "\"", "]] end --", "%s%2F", "\\", "{a}", "{}", "}{", "a}", " *", "鍵🔒"] {
        site.use_name(text);
        let (holder, value) = (site.holder(1), format!("{text}\0\r\n"));
        holder.add(&value).await.unwrap();
        holder.write(&(holder.read().await.unwrap() + text)).await.unwrap();
        assert_eq!(site.stored().await, value + text);
    }
}

macro_rules! on_each_server {
    ($($case:ident,)*) => {
        on_each_server!(@redis $($case)*);
        on_each_server!(@redis_cluster $($case)*);
        on_each_server!(@etcd $($case)*);
    };
    (@$server:ident $($case:ident)*) => {
        mod $server {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Site::$server().await).await;
            })*
        }
    };
}

on_each_server! {
    stalled_before_its_claim,
    stalled_after_its_read,
    stalled_after_its_check,
    stalled_with_its_write_on_the_way,
    a_write_whose_reply_is_lost_is_not_resent,
    awkward_names_keys_and_values_stay_data,
}

#[tokio::test]
async fn a_redis_connection_that_died_idle_costs_no_write() {
    let site = Site::redis().await;
    let holder = site.holder(1);
    holder.add("first").await.unwrap();
    site.proxy.kill_connections();
    holder.write("second").await.unwrap();
    site.proxy.kill_connections();
    holder.write_plainly("third").await.unwrap();
    assert_eq!(site.stored().await, "third");
}
