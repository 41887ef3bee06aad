//! A paged listing as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};

use crate::error::Result;
use crate::page::{Page, Query};

/// The items of a listing. It fetches a page when the last is used up, and ends after an error.
///
/// ```
/// # async fn example(locks: leasehold::Locks) -> leasehold::Result<()> {
/// let mut held = locks.list_stream(&leasehold::Query::prefix("account/"));
/// while let Some(lock) = held.try_next().await? {
///     println!("{} has {} waiters", lock.name, lock.waiters);
/// }
/// # Ok(()) }
/// ```
#[must_use = "a stream does nothing until it is polled"]
pub struct Listing<'a, T>(BoxStream<'a, Result<T>>);

impl<'a, T: Send + 'a> Listing<'a, T> {
    pub(crate) fn new<F>(first: &Query, mut fetch: impl FnMut(Query) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Result<Page<T>>> + Send + 'a,
    {
        let pages = stream::try_unfold(Some(first.clone()), move |query| {
            let page = query.map(&mut fetch);
            async move {
                let Some(page) = page else { return Result::Ok(None) };
                let Page { items, next } = page.await?;
                Ok(Some((stream::iter(items).map(Ok), next)))
            }
        });
        Self(pages.try_flatten().fuse().boxed())
    }

    /// The next item, for use without a stream library.
    ///
    /// # Errors
    /// Those of the method that gives one page.
    ///
    /// # Cancel safety
    /// Dropping the future loses no item.
    pub async fn try_next(&mut self) -> Result<Option<T>> {
        self.0.next().await.transpose()
    }
}

impl<T> Stream for Listing<'_, T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.poll_next_unpin(context)
    }
}

impl<T> fmt::Debug for Listing<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listing")
    }
}
