//! Listings.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use leasehold::adapter::KeyRange;
use leasehold::{Page, Query};

use crate::exactly;

mod page {
    use super::*;

    fn fields<T>(this: Page<T>) {
        let Page { items, next, .. } = this;
        exactly::<Vec<T>>(items);
        exactly::<Option<Query>>(next);
    }

    fn is_send<T: Send>(this: Page<T>) -> impl Send {
        this
    }

    fn is_sync<T: Sync>(this: Page<T>) -> impl Sync {
        this
    }

    fn is_unpin<T: Unpin>(this: Page<T>) -> impl Unpin {
        this
    }

    fn is_unwind_safe<T: UnwindSafe>(this: Page<T>) -> impl UnwindSafe {
        this
    }

    fn is_ref_unwind_safe<T: RefUnwindSafe>(this: Page<T>) -> impl RefUnwindSafe {
        this
    }

    fn is_clone<T: Clone>(this: Page<T>) -> impl Clone {
        this
    }

    fn is_debug<T: Debug>(this: Page<T>) -> impl Debug {
        this
    }

    fn with_items<T, U>(this: Page<T>, change: impl FnOnce(Vec<T>) -> Vec<U>) -> Page<U> {
        Page::<T>::with_items::<U>(this, change)
    }
}

mod query {
    use super::*;

    fn fields(this: Query) {
        let Query { prefix, cursor, size, .. } = this;
        exactly::<String>(prefix);
        exactly::<Option<String>>(cursor);
        exactly::<usize>(size);
    }

    fn traits(
        this: Query,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn all() -> Query {
        Query::all()
    }

    fn prefix(prefix: impl Into<String>) -> Query {
        Query::prefix(prefix)
    }

    fn size(this: Query, size: usize) -> Query {
        Query::size(this, size)
    }

    fn after(this: Query, cursor: impl Into<String>) -> Query {
        Query::after(this, cursor)
    }

    fn range(this: &Query) -> KeyRange {
        Query::range(this)
    }

    fn sorted_page<T>(this: &Query, items: Vec<T>, key: impl Fn(&T) -> &str) -> Page<T> {
        Query::sorted_page::<T>(this, items, key)
    }

    fn page<T>(this: &Query, items: Vec<T>, cursor: Option<String>) -> Page<T> {
        Query::page::<T>(this, items, cursor)
    }
}
