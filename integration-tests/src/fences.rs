//! Holders that have no lease, so that only a store can refuse them.

use leasehold::{Fence, Fenced, Mode, Name, Namespace, Owner, Store, Token};

use crate::SOON;

/// A new owner's fence in the default namespace.
pub fn fence(name: &str, mode: Mode, token: u64) -> Fence {
    let (name, token) = (Name::new(name).expect("name a lock"), Token::new(token));
    Fence::new(Namespace::default(), name, mode, token.expect("make a token"), Owner::random())
}

/// A handle that has not claimed yet.
pub fn attached<S: Store + Clone>(store: &S, fence: Fence) -> Fenced<S> {
    Fenced::attach(store.clone(), fence).with_timeout(SOON)
}

/// A writer that has claimed.
pub async fn writer<S: Store + Clone>(store: &S, name: &str, token: u64) -> Fenced<S> {
    attached(store, fence(name, Mode::Writer, token)).claim().await.expect("claim as a writer")
}

/// A reader that has claimed.
pub async fn reader<S: Store + Clone>(store: &S, name: &str, token: u64) -> Fenced<S> {
    attached(store, fence(name, Mode::Reader, token)).claim().await.expect("claim as a reader")
}
