//! Getting a request to the right server, once.
//!
//! The `redis` crate's cluster and Sentinel clients are not used. They resend after a dropped
//! connection, have no deadline per request, and stay with a primary that was demoted.

mod config;
mod discovery;
mod errors;
mod node;
mod replicas;
mod router;
mod scan;
mod script;

pub(crate) use errors::{Cause, excerpt, parse, reply_text, server_error};
pub(crate) use node::{BLOCKING_POOL_SIZE, ConnectionKind, POOL_SIZE};
pub(crate) use router::Router;
pub(crate) use script::{Call, Script};
