//! Extending the entries of holders and waiters. That locks no name, so nothing can hold it up.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Request, Term};
use leasehold::{Result, Token};
use tokio::time::Instant;

use super::changes::{token, ttl_ms};
use crate::database::Database;
use crate::literal::{numbers, owners};
use crate::reads::unreadable;

pub(super) struct Renewals(pub(super) Arc<Database>);

pub(super) enum Renewed {
    Entry {
        token: Token,
        term: Term,
        standing: Standing,
        is_asked_to_stop: bool,
    },
    Gone,
    /// Another request has the entry's row until it commits.
    Locked,
}

pub(super) enum Standing {
    Holds,
    Waits,
    /// Those ahead have expired, and nobody has let it in yet.
    Due,
}

impl BatchSender for Renewals {
    type Call = Arc<Request>;
    type Reply = Renewed;

    const MAX_CALLS: usize = 1000;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_MIX_TIMEOUTS: bool = false;

    async fn send(
        &self,
        batch: Vec<Self::Call>,
        timeout: Duration,
    ) -> Result<Vec<Result<Renewed>>> {
        let sql = format!(
            "SELECT * FROM leasehold.renew_leases({}, {})",
            owners(batch.iter().map(|request| Some(request.owner))),
            numbers(batch.iter().map(|request| Some(ttl_ms(request))))
        );
        let sent = Instant::now();
        let rows: Vec<(String, Option<i64>, Option<bool>)> =
            self.0.change(crate::request::Request::new(&sql), timeout).await?;
        if rows.len() != batch.len() {
            return Err(unreadable());
        }
        let replies = batch.iter().zip(rows).map(|(request, (word, granted, is_asked))| {
            let standing = match word.as_str() {
                "holds" => Standing::Holds,
                "waits" => Standing::Waits,
                "due" => Standing::Due,
                "gone" => return Ok(Renewed::Gone),
                "locked" => return Ok(Renewed::Locked),
                _ => return Err(unreadable()),
            };
            let (token, term) = (token(granted)?, Term::new(sent, request.ttl));
            Ok(Renewed::Entry { token, term, standing, is_asked_to_stop: is_asked == Some(true) })
        });
        Ok(replies.collect())
    }
}
