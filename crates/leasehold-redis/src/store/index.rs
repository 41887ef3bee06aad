//! Listing names by state. The index is split by slot, so that a write updates it atomically.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::quoted;
use leasehold::{Error, ErrorKind, Name, Page, Query, Result};
use redis::Value;

use super::arguments::lex_bounds;
use crate::connection::{ConnectionKind, Router, parse};
use crate::slots::{SLOTS, tag};

/// Small at first, since a dense index fills a page from a few slots.
const FIRST_ROUND: u16 = 32;
const LAST_ROUND: u16 = 2048;

pub(super) struct Index<'a> {
    pub(super) router: &'a Router,
    pub(super) key_prefix: &'a str,
    pub(super) state: &'a str,
    pub(super) query: &'a Query,
}

impl Index<'_> {
    /// The cursor is `SLOT:NAME`: the listing goes on in that slot, after that name.
    pub(super) async fn page(&self, timeout: Duration) -> Result<Page<Name>> {
        let cursor = self.query.cursor.as_deref().unwrap_or("0:");
        let (mut slot, mut after): (u16, &str) = cursor
            .split_once(':')
            .and_then(|(slot, after)| Some((slot.parse().ok()?, after)))
            .ok_or_else(|| {
                Error::invalid(format!("{} is not a cursor of this listing", quoted(cursor)))
            })?;
        let (mut names, mut round) = (Vec::new(), FIRST_ROUND);
        while slot < SLOTS && round <= LAST_ROUND {
            for found in self.read(slot..SLOTS.min(slot + round), after, timeout).await? {
                for name in found {
                    let cursor = format!("{slot}:{}", name.as_str());
                    names.push(name);
                    if names.len() == self.query.size {
                        return Ok(self.query.page(names, Some(cursor)));
                    }
                }
                slot += 1;
            }
            (after, round) = ("", round * 2);
        }
        Ok(self.query.page(names, (slot < SLOTS).then(|| format!("{slot}:"))))
    }

    /// The names in the leading `slots` that one primary serves; in the first, those `after` a name.
    async fn read(
        &self,
        slots: Range<u16>,
        after: &str,
        timeout: Duration,
    ) -> Result<Vec<Vec<Name>>> {
        let bounds = |after: &str| lex_bounds(&self.query.clone().after(after).range());
        let (first, rest) = (bounds(after), bounds(""));
        let (node, mut pipeline) = (self.router.owner(slots.start, timeout).await?, redis::pipe());
        for slot in slots {
            if self.router.is_cluster()
                && !Arc::ptr_eq(&node, &self.router.owner(slot, timeout).await?)
            {
                break;
            }
            let bounds = if pipeline.is_empty() { &first } else { &rest };
            let key = [self.key_prefix, "index/", tag(slot), self.state].concat();
            pipeline
                .cmd("ZRANGEBYLEX")
                .arg(key)
                .arg(bounds)
                .arg("LIMIT")
                .arg(0)
                .arg(self.query.size);
        }
        let replies = self.router.send_to(&node, ConnectionKind::Reads, &pipeline, timeout).await?;
        replies.into_iter().map(|reply| self.names(reply)).collect()
    }

    fn names(&self, reply: Value) -> Result<Vec<Name>> {
        let redirected =
            matches!(&reply, Value::ServerError(error) if matches!(error.code(), "MOVED" | "ASK"));
        if redirected && self.router.is_cluster() {
            self.router.doubt_routes();
            return Err(Error::new(ErrorKind::Unavailable, "a slot of the cluster is moving"));
        }

        parse::<Vec<String>>(reply)?.iter().map(|name| Name::from_stored(name)).collect()
    }
}
