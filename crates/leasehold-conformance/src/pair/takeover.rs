//! A new holder takes over, and the store keeps the old one out.

use leasehold::ErrorKind;

use super::Setup;
use crate::backend::DEAD_TTL;
use crate::support::{fails_with, soon};

pub async fn the_store_refuses_a_holder_that_stalled_past_its_lease(setup: Setup) {
    let Setup { leases, data } = setup;
    // With no guard it never learns of its loss, so only the store can refuse it.
    let (stalled_token, _) = leases.ticket("account", DEAD_TTL).hold().await;
    let stalled = data.claimed("account", stalled_token.get()).await;
    stalled.put("balance", "100").await.unwrap();

    let takeover = leases.locks.lock("account").claim(&data.store);
    let successor = soon("the takeover", takeover).await.unwrap();
    assert!(successor.token() > stalled_token);
    assert_eq!(successor.get("balance").await.unwrap().unwrap(), b"100");

    let refusal = fails_with(ErrorKind::Fenced, stalled.put("balance", "0").await);
    assert_eq!(refusal.token_to_beat(), Some(successor.token()));
    assert_eq!(data.text("account", "balance").await.unwrap(), "100");
    successor.put("balance", "110").await.unwrap();
    successor.put("balance", "120").await.unwrap();
    successor.release().await.unwrap();
    assert_eq!(data.text("account", "balance").await.unwrap(), "120");
}

pub async fn a_backend_that_is_behind_the_mark_recovers_unaided(setup: Setup) {
    let Setup { leases, data } = setup;
    let probe = leases.hold("account").await;
    probe.release().await.unwrap();
    // What a backend that has since been restored or replaced had granted.
    let earlier = data.claimed("account", probe.token().get() + (1 << 40)).await;
    earlier.put("balance", "100").await.unwrap();

    let recovery = leases.locks.lock("account").claim(&data.store);
    let holder = soon("the recovery", recovery).await.unwrap();
    assert!(holder.token() > earlier.token());
    assert_eq!(holder.get("balance").await.unwrap().unwrap(), b"100");
    fails_with(ErrorKind::Fenced, earlier.put("balance", "0").await);
    holder.release().await.unwrap();
    leases.await_all_free().await;
}
