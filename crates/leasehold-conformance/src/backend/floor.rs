//! Tokens never fall, and can be lifted above what a store has seen.

use futures_util::{StreamExt, stream};
use leasehold::ErrorKind::{Busy, Invalid};
use leasehold::Token;

use super::{Setup, try_once};
use crate::support::{fails_with, name, token};

/// Out of reach of tokens that follow a clock in microseconds.
const FAR: u64 = 1 << 40;

async fn next_token(setup: &Setup) -> Token {
    let guard = setup.hold("job").await;
    assert_eq!(setup.holder("job").await, Some(guard.token()));
    guard.release().await.unwrap();
    guard.token()
}

/// A backend keeps nothing for a free name, and must not start its tokens again for that.
pub async fn tokens_rise_after_many_other_names_were_used(setup: Setup) {
    let first = setup.hold("job").await;
    first.release().await.unwrap();
    let use_once = async |number: u32| {
        setup.hold(&format!("other/{number}")).await.release().await.unwrap();
    };
    stream::iter(0..500).for_each_concurrent(25, use_once).await;
    assert!(setup.hold("job").await.token() > first.token());
}

pub async fn tokens_exceed_a_floor_that_never_falls(setup: Setup) {
    let floor = token(next_token(&setup).await.get() + FAR);
    setup.locks.raise_floor(&name("job"), floor).await.unwrap();
    let lifted = next_token(&setup).await;
    assert!(lifted > floor);

    setup.locks.raise_floor(&name("job"), token(1)).await.unwrap();
    assert!(next_token(&setup).await > lifted);
}

pub async fn raising_the_floor_keeps_the_holder_and_the_queue(setup: Setup) {
    let holder = setup.hold("job").await;
    let before = setup.enqueue("job", setup.locks.lock("job")).await;
    let floor = token(holder.token().get() + FAR);
    setup.locks.raise_floor(&name("job"), floor).await.unwrap();
    let after = setup.enqueue("job", setup.locks.lock("job")).await;
    assert_eq!(setup.holder("job").await, Some(holder.token()));
    fails_with(Busy, try_once(&setup.locks, "job").await);

    holder.release().await.unwrap();
    let before = before.granted().await;
    assert_eq!(setup.holder("job").await, Some(before.token()));
    before.release().await.unwrap();
    let after = after.granted().await;
    assert!(holder.token() < before.token() && before.token() < after.token());
    assert!(after.token() > floor);
}

pub async fn a_floor_must_leave_enough_tokens(setup: Setup) {
    let highest = token(Token::MAX.get() - (1 << 48));
    fails_with(Invalid, setup.locks.raise_floor(&name("job"), token(highest.get() + 1)).await);
    assert!(next_token(&setup).await < highest);

    // A server that rounded numbers this large would repeat a token.
    setup.locks.raise_floor(&name("job"), highest).await.unwrap();
    let mut previous = highest;
    for _ in 0..3 {
        let next = next_token(&setup).await;
        assert!(next > previous, "{next} follows {previous}");
        previous = next;
    }
}
