//! What the suites share.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Name, Namespace, Page, Query, Result, Token};
use tokio::time::{sleep, timeout};

/// How long a request or a condition may take. Generous, because test machines are busy.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn random_namespace() -> Namespace {
    Namespace::new(&format!("test-{:016x}", rand::random::<u64>())).unwrap()
}

pub(crate) fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

pub(crate) fn token(number: u64) -> Token {
    Token::new(number).unwrap()
}

pub(crate) fn set_of<const N: usize>(texts: [&str; N]) -> BTreeSet<String> {
    texts.map(String::from).into()
}

#[track_caller]
pub(crate) fn fails_with<T: Debug>(kind: ErrorKind, result: Result<T>) -> Error {
    match result {
        Err(error) if error.kind() == kind => error,
        other => panic!("expected {kind:?}, got {other:?}"),
    }
}

pub(crate) async fn soon<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    let outcome = timeout(TIMEOUT, future).await;
    outcome.unwrap_or_else(|_| panic!("not within {TIMEOUT:?}: {what}"))
}

pub(crate) async fn eventually(what: &str, condition: impl AsyncFn() -> bool) {
    let polling = async {
        while !condition().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    soon(what, polling).await;
}

pub(crate) async fn all_pages<T>(
    first: Query,
    fetch: impl AsyncFn(&Query) -> Result<Page<T>>,
) -> Vec<T> {
    let (mut items, mut next) = (Vec::new(), Some(first));
    while let Some(query) = next {
        let page = fetch(&query).await.unwrap();
        items.extend(page.items);
        next = page.next;
    }
    items
}
