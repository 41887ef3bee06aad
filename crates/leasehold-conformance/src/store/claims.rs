//! Writers' claims, and the check on every access.

use leasehold::{ErrorKind, Fence, Query, Token};

use super::Setup;
use crate::support::{fails_with, set_of};

pub async fn a_claim_alone_shuts_out_the_earlier_holder(setup: Setup) {
    let old = setup.claimed("job", 9).await;
    old.put("key", "old").await.unwrap();
    // Above 9 as a number, below it as text.
    let new = setup.claimed("job", 10).await;

    fails_with(ErrorKind::Fenced, old.put("key", "stale").await);
    setup.assert_shut_out(old.fence()).await;
    assert_eq!(new.get("key").await.unwrap().unwrap(), b"old");
    new.put("key", "new").await.unwrap();
    assert_eq!(setup.text("job", "key").await.unwrap(), "new");
}

pub async fn a_refused_claim_reports_the_token_to_beat(setup: Setup) {
    let holder = setup.claimed("job", 100).await;
    let late = setup.writer("job", 99);
    setup.assert_claim_refused(&late, 100).await;
    setup.assert_shut_out(&late).await;

    holder.put("key", "still mine").await.unwrap();
    setup.claimed("job", 101).await.check().await.unwrap();
}

pub async fn claiming_again_is_safe(setup: Setup) {
    let first = setup.claimed("job", 5).await;
    first.put("key", "one").await.unwrap();
    let again = setup.claim(first.fence()).await.unwrap();
    assert_eq!(again.get("key").await.unwrap().unwrap(), b"one");
    again.put("key", "two").await.unwrap();
    first.put("key", "three").await.unwrap();

    let _successor = setup.claimed("job", 6).await;
    setup.assert_claim_refused(first.fence(), 6).await;
}

pub async fn two_holders_of_one_token_cannot_both_pass(setup: Setup) {
    let first = setup.claimed("job", 5).await;
    let twin = setup.writer("job", 5);
    setup.assert_shut_out(&twin).await;
    setup.assert_claim_refused(&twin, 5).await;
    setup.assert_shut_out(&twin).await;
    first.put("key", "mine").await.unwrap();
}

pub async fn an_unclaimed_fence_is_refused(setup: Setup) {
    setup.assert_shut_out(&setup.writer("job", 5)).await;
    setup.assert_shut_out(&setup.reader("job", 5)).await;
    assert_eq!(setup.marked(Query::all()).await, set_of([]));

    let holder = setup.claimed("job", 1).await;
    setup.assert_shut_out(&setup.writer("job", 5)).await;
    setup.assert_shut_out(&setup.reader("job", 5)).await;
    holder.put("key", "mine").await.unwrap();
}

pub async fn the_highest_tokens_are_exact(setup: Setup) {
    let max = Token::MAX.get();
    let first = setup.claimed("job", max - 3).await;
    first.put("key", "first").await.unwrap();
    setup.assert_claim_refused(&setup.writer("job", max - 4), max - 3).await;
    setup.prune(&first).await;
    setup.assert_claim_refused(first.fence(), max - 3).await;

    let second = setup.claimed("job", max - 2).await;
    let reader = setup.claim(&setup.reader("job", max - 1)).await.unwrap();
    setup.assert_claim_refused(second.fence(), max - 1).await;
    setup.claimed("job", max).await.put("key", "last").await.unwrap();
    setup.assert_shut_out(reader.fence()).await;
    setup.assert_claim_refused(&setup.writer("job", max), max).await;
}

pub async fn a_fence_can_be_attached_from_its_text(setup: Setup) {
    let parent = setup.claimed("a:b/é", 5).await;
    parent.put("key", "parent").await.unwrap();
    let fence: Fence = parent.fence().to_string().parse().unwrap();
    let child = setup.attach(&fence);
    assert_eq!(child.get("key").await.unwrap().unwrap(), b"parent");
    child.put("key", "child").await.unwrap();
    assert_eq!(parent.get("key").await.unwrap().unwrap(), b"child");

    let _successor = setup.claimed("a:b/é", 6).await;
    fails_with(ErrorKind::Fenced, child.delete("key").await);
    assert_eq!(setup.text("a:b/é", "key").await.unwrap(), "child");
}
