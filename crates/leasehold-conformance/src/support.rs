//! What the suites share.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Name, Namespace, Page, Query, Result, Token};
use tokio::time::{sleep, timeout};

/// How long a request or a condition may take. Generous, because test machines are busy.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn random_namespace() -> Namespace {
    Namespace::new(&format!("test-{:016x}", rand::random::<u64>())).unwrap()
}

pub(crate) fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

pub(crate) fn token(number: u64) -> Token {
    Token::new(number).unwrap()
}

/// Text that a server might fold, unescape, match as a pattern or take for syntax.
pub(crate) fn awkward_texts() -> Vec<String> {
    let paths = ["a", "a/", "a/b", "a%2Fb", "a%2fb", "a%252Fb", "/", "..", "a:b", "a0"];
    let patterns = ["%", "a%", "a_", "a*", "a?", "a[b]", "ab", "a\\", "a\\*", "*"];
    let braces = ["{a}", "{a}b", "{}", "{", "}", "}{"];
    let syntax = ["'", "\"", "'); --", "]]", "$1", " ", "a ", "1", "01", "1.0"];
    let unicode = ["A", "é", "e\u{301}", "É", "鍵", "🔒", "a\u{d7ff}", "a\u{e000}", "a\u{10ffff}"];
    let longest = ["x".repeat(1024), "x".repeat(1023) + "y", "/".repeat(1024), "é".repeat(512)];
    let short = [&paths[..], &patterns, &braces, &syntax, &unicode].concat();
    short.into_iter().map(String::from).chain(longest).collect()
}

/// Prefixes of [`awkward_texts`] that a pattern match or a careless range would get wrong.
pub(crate) const AWKWARD_PREFIXES: [&str; 16] = [
    "",
    "a",
    "A",
    "a/",
    "a%",
    "a_",
    "a*",
    "a?",
    "a[",
    "a\\",
    "{",
    "'",
    "é",
    "a\u{d7ff}",
    "a\u{10ffff}",
    "none",
];

pub(crate) fn starting_with(prefix: &str, texts: &[String]) -> BTreeSet<String> {
    texts.iter().filter(|text| text.starts_with(prefix)).cloned().collect()
}

#[track_caller]
pub(crate) fn fails_with<T: Debug>(kind: ErrorKind, result: Result<T>) -> Error {
    match result {
        Err(error) if error.kind() == kind => error,
        other => panic!("expected {kind:?}, got {other:?}"),
    }
}

pub(crate) async fn soon<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    let outcome = timeout(PATIENCE, future).await;
    outcome.unwrap_or_else(|_| panic!("not within {PATIENCE:?}: {what}"))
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
