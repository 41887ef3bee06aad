//! Someone claims a token that no backend gave out.

use std::sync::Arc;
use std::time::Duration;

use leasehold::ErrorKind::Invalid;
use leasehold::{Prune, Tasks, Token};

use super::Setup;
use crate::support::fails_with;

/// The highest token floor that a backend takes.
const WILD: u64 = Token::MAX.get() - (1 << 48);

pub async fn a_wild_token_costs_only_its_own_name(setup: Setup) {
    let Setup { leases, data } = &setup;
    // One hash tag, so that they share their token floors in a Redis Cluster too.
    let claim = |name: &str| leases.locks.lock(format!("{{x}}{name}")).claim(&data.store);
    for (name, token) in [("a", WILD), ("b", WILD + 1)] {
        drop(data.claimed(&format!("{{x}}{name}"), token).await);
        let error = fails_with(Invalid, claim(name).await);
        assert_eq!(error.token_to_beat().map(Token::get), Some(token));
    }
    claim("idle").await.unwrap().release().await.unwrap();

    let tasks = Tasks::new(leases.locks.clone(), Arc::clone(&data.store));
    let pruned = tasks.prune(&Prune::older_than(Duration::ZERO).marks(true)).await.unwrap();
    assert_eq!((pruned.marks, pruned.wild), (1, 2));
    assert!(claim("new").await.unwrap().token().get() < 1 << 52);
}
