//! What a backend or a store implements, and the tools that the bundled ones are built with.
//!
//! An adapter makes single attempts and classifies their errors. Timing, retries and cleanup are
//! done once, in this crate. `leasehold-conformance` has the tests that an adapter must pass.
//!
//! Every request takes a `limit`: how long to wait for the server before giving up on the
//! connection. A failure is [`Unavailable`](crate::ErrorKind::Unavailable) only if the request
//! certainly was not applied and never will be; otherwise it is
//! [`Indeterminate`](crate::ErrorKind::Indeterminate). Any future may be dropped at any await.

mod access;
pub(crate) mod backend;
mod batcher;
mod finding;
mod layout;
mod mark;
mod own_task;
mod registry;
mod seen_through;
mod sql;
pub(crate) mod store;
mod store_types;
mod turns;
mod url;

pub use async_trait::async_trait;

pub use self::access::{fenced_read, fenced_write};
pub use self::backend::{Attempt, Backend, Keyspace, Request, Ticket, count_holders};
pub use self::batcher::{BatchSender, Batcher};
pub use self::finding::{Finding, Verdict};
pub use self::layout::{Layout, LayoutCheck};
pub use self::mark::Mark;
pub use self::own_task::in_own_task;
pub use self::registry::Registry;
pub use self::sql::SqlStore;
pub use self::store::Store;
pub use self::store_types::{Head, Lane, Limits, MarkAge, Removal, Values, View, Write, Written};
pub use self::turns::{Turns, wait_in_line};
pub use self::url::{ServerUrl, TlsFiles, redact};
pub use crate::error::quoted;
pub use crate::lease::timing::Term;
pub use crate::page::KeyRange;
pub use crate::retry::{retry, time_left};
