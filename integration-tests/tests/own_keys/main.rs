//! The application's own Redis and etcd keys, behind the fence.

mod etcd_txns;
mod redis_work;
mod site;
mod stalls;

use std::fmt::Debug;
use std::time::Duration;

use leasehold::{ErrorKind, Fence, Fenced, Mode, Name, Namespace, Owner, Result, Store, Token};

const PATIENCE: Duration = Duration::from_secs(30);

/// A handle with no guard, so that only the store can refuse it.
fn attach<S: Store>(store: S, name: &str, mode: Mode, token: u64) -> Fenced<S> {
    let (name, token) = (Name::new(name).unwrap(), Token::new(token).unwrap());
    let fence = Fence::new(Namespace::default(), name, mode, token, Owner::random());
    Fenced::attach(store, fence).with_timeout(PATIENCE)
}

/// Gives the error's message.
#[track_caller]
fn fails_with<T: Debug>(kind: ErrorKind, result: Result<T>) -> String {
    match result {
        Err(error) if error.kind() == kind => error.to_string(),
        other => panic!("expected {kind:?}, got {other:?}"),
    }
}
