//! Reads, as fenced and unfenced handles both make them.

use std::sync::Arc;
use std::time::Duration;

use super::link::Link;
use crate::adapter::View;
use crate::name::{INTERNAL, check_text};
use crate::retry::retry_read;
use crate::{Page, Query, Result, Store, Value};

pub(crate) struct Reads<'a, S> {
    store: &'a S,
    pub(crate) view: View<'a>,
    timeout: Duration,
    link: Option<&'a Arc<Link<S>>>,
}

impl<'a, S: Store> Reads<'a, S> {
    pub(super) fn fenced(link: &'a Arc<Link<S>>, timeout: Duration) -> Self {
        Self { store: &link.store, view: View::fenced(&link.fence), timeout, link: Some(link) }
    }

    pub(super) fn unfenced(store: &'a S, view: View<'a>, timeout: Duration) -> Self {
        Self { store, view, timeout, link: None }
    }

    pub(crate) async fn value(&self, key: &str) -> Result<Option<Value>> {
        check_text("key", key)?;
        self.any_value(key).await
    }

    /// Reaches internal keys too.
    #[tracing::instrument(name = "leasehold.read", level = "debug", skip_all, fields(name = %self.view.name()))]
    pub(crate) async fn any_value(&self, key: &str) -> Result<Option<Value>> {
        match self.link {
            Some(link) => link.read(key, self.timeout).await,
            None => retry_read(self.timeout, |limit| self.store.get(self.view, key, limit)).await,
        }
    }

    pub(crate) async fn keys(&self, query: &Query) -> Result<Page<String>> {
        query.check()?;
        self.any_keys(query).await
    }

    /// Reaches internal keys too, but only by their prefix.
    pub(crate) async fn any_keys(&self, query: &Query) -> Result<Page<String>> {
        let mut range = query.range();
        if !query.prefix.starts_with(INTERNAL) {
            // Internal keys sort below the first printable character.
            range.start = range.start.max(" ".to_owned());
        }
        let keys =
            retry_read(self.timeout, |limit| self.store.keys(self.view, &range, limit)).await?;
        Ok(query.sorted_page(keys, String::as_str))
    }
}
