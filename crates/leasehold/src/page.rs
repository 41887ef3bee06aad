//! Listings come in pages, so that no reply is unbounded.

use crate::error::{Error, Result};
use crate::name::check_prefix;

const MAX_PAGE_SIZE: usize = 1000;

/// Which page of a listing to fetch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// Only names or keys that start with this.
    pub prefix: String,
    /// Where the previous page ended. Its meaning is the adapter's own.
    pub cursor: Option<String>,
    /// About how many items a page holds.
    pub size: usize,
}

impl Query {
    /// The first page of everything.
    pub fn all() -> Self {
        Self::prefix("")
    }

    /// The first page of the names or keys that start with `prefix`.
    pub fn prefix(prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), cursor: None, size: 100 }
    }

    /// Sets the page size: 1 to 1,000, by default 100.
    #[must_use]
    pub fn size(mut self, size: usize) -> Self {
        self.size = size;
        self
    }

    /// Continues where an earlier page ended.
    #[must_use]
    pub fn after(mut self, cursor: impl Into<String>) -> Self {
        self.cursor = Some(cursor.into());
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_prefix("prefix", &self.prefix)?;
        if (1..=MAX_PAGE_SIZE).contains(&self.size) {
            return Ok(());
        }
        let size = self.size;
        Err(Error::invalid(format!("a page of {size} is out of range: use 1 to {MAX_PAGE_SIZE}")))
    }

    /// The range that this page covers in a sorted listing whose cursor is its last item.
    pub fn range(&self) -> KeyRange {
        // No stored text holds NUL, so this is the first one after the cursor.
        let after_cursor = self.cursor.as_ref().map(|cursor| format!("{cursor}\u{1}"));
        let start = after_cursor.unwrap_or_default().max(self.prefix.clone());
        KeyRange { start, end: prefix_end(&self.prefix), limit: self.size }
    }

    /// The page for what [`Query::range`] found. `key` gives the text by which items are sorted.
    pub fn sorted_page<T>(&self, items: Vec<T>, key: impl Fn(&T) -> &str) -> Page<T> {
        let full = items.len() >= self.size;
        let cursor = items.last().filter(|_| full).map(|last| key(last).to_owned());
        self.page(items, cursor)
    }

    /// A page of `items`, which is the last one unless there is a `cursor`.
    pub fn page<T>(&self, items: Vec<T>, cursor: Option<String>) -> Page<T> {
        Page { items, next: cursor.map(|cursor| self.clone().after(cursor)) }
    }
}

/// The first text above all that start with `prefix`, if there is one.
fn prefix_end(prefix: &str) -> Option<String> {
    let mut end = prefix.to_owned();
    loop {
        if let Some(next) = (end.pop()?..=char::MAX).nth(1) {
            end.push(next);
            return Some(end);
        }
    }
}

/// Part of a listing. A page may be short, even empty, and still not be the last.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page<T> {
    /// What was found.
    pub items: Vec<T>,
    /// Fetches the next page; `None` on the last.
    pub next: Option<Query>,
}

impl<T> Page<T> {
    /// The same page with other items.
    pub fn with_items<U>(self, change: impl FnOnce(Vec<T>) -> Vec<U>) -> Page<U> {
        Page { items: change(self.items), next: self.next }
    }
}

/// Keys or names in byte order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyRange {
    /// The first that may be returned.
    pub start: String,
    /// The first that may not; `None` for no bound. It may lie below `start`.
    pub end: Option<String>,
    /// The most to return.
    pub limit: usize,
}

impl KeyRange {
    /// Whether `key` lies within the bounds.
    pub fn contains(&self, key: &str) -> bool {
        key >= self.start.as_str() && self.end.as_deref().is_none_or(|end| key < end)
    }
}
