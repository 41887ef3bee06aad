//! What adapters implement: the traits, their plain types, and the rules that they apply.

pub(crate) mod agenda;
pub(crate) mod backend;
pub(crate) mod batch;
pub(crate) mod finding;
pub(crate) mod mark;
pub(crate) mod member;
pub(crate) mod news;
pub(crate) mod queue;
pub(crate) mod sql;
pub(crate) mod status;
pub(crate) mod store;
pub(crate) mod store_types;
pub(crate) mod timing;
pub(crate) mod usage;
