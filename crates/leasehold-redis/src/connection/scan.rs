//! Paged SCANs over all primaries.

use std::time::Duration;

use leasehold::adapter::quoted;
use leasehold::{Error, Query, Result};
use tokio::time::Instant;

use super::errors::parse;
use super::node::ConnectionKind;
use super::router::Router;

/// Redis serves nobody else during a SCAN, and takes a few milliseconds over this many keys.
const MAX_COUNT: usize = 3000;

impl Router {
    /// Makes `text` match only itself in a SCAN pattern.
    pub(crate) fn literal(text: &str) -> String {
        let escape = |c: char| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c]);
        text.chars().flat_map(escape).collect()
    }

    /// The keys on one page that match `pattern` and are UTF-8, and the cursor for the next.
    pub(crate) async fn scan(
        &self,
        pattern: &str,
        query: &Query,
        timeout: Duration,
    ) -> Result<(Vec<String>, Option<String>)> {
        let mut at = match &query.cursor {
            Some(text) => Position::read(text).ok_or_else(|| {
                Error::invalid(format!("{} is not a cursor of this listing", quoted(text)))
            })?,
            None => {
                // SCAN is never redirected, so nothing else would tell of a new primary.
                self.doubt_routes();
                Position { primary: 0, cursor: 0, count: query.size }
            }
        };
        let (primaries, mut keys) = (self.primaries(timeout).await?, Vec::new());
        // A page ends early enough to be answered, even if it has found little.
        let end_by = Instant::now() + timeout / 2;
        while let Some(node) = primaries.get(at.primary) {
            let mut scan = redis::pipe();
            scan.cmd("SCAN").arg(at.cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(at.count);
            let mut replies = self.send_to(node, ConnectionKind::Reads, &scan, timeout).await?;
            let (cursor, found): (u64, Vec<Vec<u8>>) = parse(replies.pop().unwrap_or_default())?;
            at.advance(cursor, found.len(), query.size);
            keys.extend(found.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            if keys.len() >= query.size || Instant::now() >= end_by {
                break;
            }
        }
        let Position { primary, cursor, count } = at;
        Ok((keys, (primary < primaries.len()).then(|| format!("{primary}:{cursor}:{count}"))))
    }
}

struct Position {
    primary: usize,
    cursor: u64,
    /// How many keys the next SCAN looks at.
    count: usize,
}

impl Position {
    fn read(text: &str) -> Option<Self> {
        let mut fields = text.split(':');
        let (primary, cursor) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let count = fields.next().map_or(Ok(1), str::parse::<usize>).ok()?;
        Some(Self { primary, cursor, count: count.clamp(1, MAX_COUNT) })
    }

    /// Looks at more keys at a time while few of them are ours, but keeps a page near its size.
    fn advance(&mut self, cursor: u64, found: usize, page_size: usize) {
        let count = match found {
            _ if cursor == 0 => page_size,
            _ if found * 4 < page_size => self.count * 4,
            _ if found > page_size => self.count / 2,
            _ => self.count,
        };
        self.count = count.clamp(1, MAX_COUNT);
        self.cursor = cursor;
        self.primary += usize::from(cursor == 0);
    }
}
