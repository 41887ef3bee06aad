//! Unwrapping the library's answers, where a test knows which to expect.

use leasehold::{Error, ErrorKind, Page, Query, Result, Resume, Store, Task, Tasks};

/// The error of `result`, which must be of this kind.
#[track_caller]
pub fn fails_with<T>(kind: ErrorKind, result: Result<T>) -> Error {
    let Err(error) = result else { panic!("expected {kind:?}, but it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    error
}

/// The items of every page, from the one that `first` asks for.
pub async fn all_pages<T>(first: Query, fetch: impl AsyncFn(&Query) -> Result<Page<T>>) -> Vec<T> {
    let (mut items, mut next) = (Vec::new(), Some(first));
    while let Some(query) = next {
        let page = fetch(&query).await.expect("fetch a page");
        items.extend(page.items);
        next = page.next;
    }
    items
}

/// Resumes the task `name`, which must be able to run.
pub async fn resume<S: Store + Clone>(tasks: &Tasks<S>, name: &str) -> Task<S> {
    match tasks.resume(name).await.expect("resume the task") {
        Resume::Running(task) => task,
        other => panic!("{name} is {other:?}"),
    }
}
