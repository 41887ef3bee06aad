//! Waiting until replicas have what a script wrote.

use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use redis::{Pipeline, Value};
use tokio::time::Instant;

use super::errors::parse;
use super::node::ConnectionKind;
use crate::slots::tag;

const MARKER_TTL_MS: u64 = 1000;

/// The two commands that follow a script whose writes must reach replicas.
pub(super) struct Acknowledgement {
    replicas: u16,
    /// WAIT counts only its own connection's writes, and a resent script may make none. Writing
    /// this key makes it cover all that the primary has done so far.
    marker: String,
    reply_by: Option<Instant>,
    timeout: Duration,
}

impl Acknowledgement {
    pub(super) fn new(
        replicas: u16,
        key_prefix: &str,
        slot: u16,
        via: ConnectionKind,
        timeout: Duration,
    ) -> Self {
        let reply_by = match via {
            ConnectionKind::Validated { reply_by } => Some(reply_by),
            _ => None,
        };
        Self { replicas, marker: [key_prefix, "ack/", tag(slot)].concat(), reply_by, timeout }
    }

    pub(super) fn connection_kind(&self) -> ConnectionKind {
        ConnectionKind::Blocking { reply_by: self.reply_by }
    }

    pub(super) fn append_to(&self, pipeline: &mut Pipeline) {
        let left =
            self.reply_by.map_or(self.timeout, |by| by.saturating_duration_since(Instant::now()));
        // Half, so that the count arrives in time to be told. Zero would wait for ever.
        let wait_ms = (left / 2).as_millis().max(1);
        pipeline.cmd("SET").arg(&self.marker).arg("").arg("PX").arg(MARKER_TTL_MS);
        pipeline.cmd("WAIT").arg(self.replicas).arg(wait_ms);
    }

    /// A short timeout can pass before WAIT returns, since Redis checks its timeouts only now and then.
    pub(super) fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Indeterminate {
            return error;
        }
        let message =
            format!("{error}; 0 of {} required Redis replicas are confirmed", self.replicas);
        Error::new(ErrorKind::Indeterminate, message)
    }

    /// The script has run, so whatever went wrong after it leaves its outcome open.
    pub(super) fn check(&self, mut replies: impl Iterator<Item = Value>) -> Result<()> {
        let mut next = || replies.next().unwrap_or_default();
        let wanted = self.replicas;
        let message = match parse::<String>(next()).and_then(|_| parse::<u64>(next())) {
            Ok(count) if count >= wanted.into() => return Ok(()),
            Ok(count) => format!(
                "only {count} of {wanted} required Redis replicas acknowledged in time: \
                 bring the replicas back, or lower `replicas` in the URL"
            ),
            Err(error) => format!("cannot WAIT for Redis replicas: {error}"),
        };
        Err(Error::new(ErrorKind::Indeterminate, message))
    }
}
