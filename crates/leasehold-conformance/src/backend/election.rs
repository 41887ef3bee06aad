//! Leader election.

use std::future::pending;
use std::sync::Arc;

use leasehold::{Election, Guard, LeaderChanges, Token};
use tokio::sync::mpsc::unbounded_channel;

use super::{SHORT_TTL, Setup};
use crate::support::soon;

async fn leader(election: &Election) -> Option<(String, Token)> {
    election.leader().await.unwrap().map(|leader| (leader.value, leader.token))
}

async fn next_value(changes: &mut LeaderChanges) -> Option<String> {
    soon("a change of leader", changes.changed()).await.unwrap().map(|leader| leader.value)
}

pub async fn candidates_lead_in_order_and_observers_see_each(setup: Setup) {
    let election = setup.locks.election("boss");
    let mut changes = election.observe();
    assert_eq!(next_value(&mut changes).await, None);
    let mut guard = election.campaign("a:1").await.unwrap();
    let mut candidates = Vec::new();
    for value in ["b:2", "b:2", "c: é"] {
        candidates.push((value, setup.enqueue("boss", election.campaign(value)).await));
    }
    assert_eq!(next_value(&mut changes).await.unwrap(), "a:1");

    for (value, candidate) in candidates {
        guard.release().await.unwrap();
        guard = candidate.granted().await;
        assert_eq!(leader(&election).await, Some((value.to_owned(), guard.token())));
        assert_eq!(next_value(&mut changes).await.unwrap(), value);
    }
    guard.release().await.unwrap();
    assert_eq!(leader(&election).await, None);
    assert_eq!(next_value(&mut changes).await, None);
}

pub async fn leading_stops_on_loss_and_campaigns_again(setup: Setup) {
    let election = setup.locks.election("boss").ttl(SHORT_TTL);
    let (started, mut terms) = unbounded_channel();
    let mut rounds = 0;
    let work = move |guard: Guard| {
        let running = Arc::new(());
        started.send((guard.token(), Arc::downgrade(&running))).unwrap();
        rounds += 1;
        async move {
            let _running = running;
            if rounds == 1 { pending().await } else { guard.token() }
        }
    };
    let leading = tokio::spawn(async move { election.lead("me", work).await });
    let (first, running) = soon("the first term", terms.recv()).await.unwrap();
    let rival = setup.enqueue("boss", setup.locks.election("boss").campaign("rival")).await;

    assert!(setup.revoke("boss", first).await);
    let rival = rival.granted().await;
    setup.await_waiters("boss", 1).await;
    assert!(running.upgrade().is_none(), "the work outlived its leadership");
    assert!(terms.is_empty(), "the work began again under another leader");
    rival.release().await.unwrap();
    assert!(soon("the second term", leading).await.unwrap().unwrap() > rival.token());
    setup.await_all_free().await;
}
