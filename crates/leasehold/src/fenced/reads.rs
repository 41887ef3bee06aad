//! Reads, as fenced and unfenced handles both make them.

use std::time::Duration;

use super::reader::Reader;
use super::slow_link::retry_large_read;
use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::contract::store_types::View;
use crate::error::Result;
use crate::name::{INTERNAL, check_text};
use crate::page::{Page, Query};

pub(crate) struct Reads<'a, S> {
    store: &'a S,
    pub(crate) view: View<'a>,
    timeout: Duration,
    /// Only a fenced handle's reads share requests.
    reader: Option<&'a Reader<S>>,
}

impl<'a, S: Store> Reads<'a, S> {
    pub(super) fn fenced(reader: &'a Reader<S>, timeout: Duration) -> Self {
        let link = &*reader.link;
        Self { store: &link.store, view: link.view(), timeout, reader: Some(reader) }
    }

    /// Reads that share no request, and of which no handle learns.
    pub(super) fn direct(store: &'a S, view: View<'a>, timeout: Duration) -> Self {
        Self { store, view, timeout, reader: None }
    }

    pub(crate) async fn value(&self, key: &str) -> Result<Option<Value>> {
        check_text("key", key)?;
        self.any_value(key).await
    }

    /// Reaches internal keys too.
    #[tracing::instrument(name = "leasehold.read", level = "debug", skip_all, fields(name = %self.view.name()))]
    pub(crate) async fn any_value(&self, key: &str) -> Result<Option<Value>> {
        match self.reader {
            Some(reader) => reader.read(key, self.timeout).await,
            None => {
                let get = |timeout| self.store.get(self.view, key, timeout);
                retry_large_read(self.store, self.view, self.timeout, get).await
            }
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
        let list = |timeout| self.store.keys(self.view, &range, timeout);
        let keys = retry_large_read(self.store, self.view, self.timeout, list).await?;
        Ok(query.sorted_page(keys, String::as_str))
    }
}
