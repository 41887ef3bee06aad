//! Getting a request to the right server, once.
//!
//! For a URL, the `redis` crate's cluster and Sentinel clients are not used. They resend after a dropped
//! connection, have no deadline per request, and stay with a primary that was demoted.

mod batches;
mod config;
mod connector;
mod crowd;
mod diagnosis;
mod dialer;
mod discovery;
mod driver;
mod errors;
mod hello;
mod lines;
mod node;
mod options;
mod overheard;
mod pooled;
mod replicas;
mod routed;
mod router;
mod routes;
mod scan;
mod script;
mod slot_map;
mod subscription;
mod tls;
mod wire;

pub use connector::Connector;
pub(crate) use errors::{Cause, excerpt, is_out_of_memory, parse, reply_text, server_error};
pub(crate) use node::{BLOCKING_POOL_SIZE, ConnectionKind, Node, POOL_SIZE};
pub(crate) use overheard::Burst;
pub(crate) use router::Router;
pub(crate) use script::{Call, Script};
pub(crate) use subscription::Subscription;
pub(crate) use tls::Verification;
