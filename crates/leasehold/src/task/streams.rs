//! The listings of tasks and steps, as streams.

use super::info::{StepInfo, TaskInfo};
use super::tasks::Tasks;
use crate::contract::store::Store;
use crate::listing::Listing;
use crate::page::Query;

impl<S: Store + Clone> Tasks<S> {
    /// [`Tasks::all`] as a stream, from the page `query` on.
    pub fn all_stream(&self, query: &Query) -> Listing<'_, TaskInfo> {
        Listing::new(query, move |query| async move { self.all(&query).await })
    }

    /// [`Tasks::unfinished`] as a stream, from the page `query` on.
    pub fn unfinished_stream(&self, query: &Query) -> Listing<'_, TaskInfo> {
        Listing::new(query, move |query| async move { self.unfinished(&query).await })
    }

    /// [`Tasks::with_unknown_outcomes`] as a stream, from the page `query` on.
    pub fn with_unknown_outcomes_stream(&self, query: &Query) -> Listing<'_, TaskInfo> {
        Listing::new(query, move |query| async move { self.with_unknown_outcomes(&query).await })
    }

    /// [`Tasks::steps`] as a stream, from the page `query` on.
    pub fn steps_stream(&self, name: impl Into<String>, query: &Query) -> Listing<'_, StepInfo> {
        let name = name.into();
        Listing::new(query, move |query| {
            let name = name.clone();
            async move { self.steps(name, &query).await }
        })
    }
}
