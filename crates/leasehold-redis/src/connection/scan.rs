//! Paged SCANs over all primaries.

use std::time::Duration;

use leasehold::adapter::quoted;
use leasehold::{Error, Query, Result};

use super::errors::parse;
use super::node::ConnectionKind;
use super::router::Router;

/// A page ends after this many SCANs, even if they found little.
const MAX_SCANS_PER_PAGE: usize = 50;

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
        let (mut primary, mut cursor): (usize, u64) = match &query.cursor {
            Some(text) => text
                .split_once(':')
                .and_then(|(primary, cursor)| Some((primary.parse().ok()?, cursor.parse().ok()?)))
                .ok_or_else(|| {
                    Error::invalid(format!("{} is not a cursor of this listing", quoted(text)))
                })?,
            None => {
                // SCAN is never redirected, so nothing else would tell of a new primary.
                self.doubt_routes();
                (0, 0)
            }
        };
        let (primaries, mut keys) = (self.primaries(timeout).await?, Vec::new());
        for _ in 0..MAX_SCANS_PER_PAGE {
            let Some(node) = primaries.get(primary).filter(|_| keys.len() < query.size) else {
                break;
            };
            let mut scan = redis::pipe();
            scan.cmd("SCAN").arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(query.size);
            let reply = self
                .send_to(node, ConnectionKind::Commands, &scan, timeout)
                .await?
                .pop()
                .unwrap_or_default();
            let (next, found): (u64, Vec<Vec<u8>>) = parse(reply)?;
            keys.extend(found.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            cursor = next;
            primary += usize::from(cursor == 0);
        }
        Ok((keys, (primary < primaries.len()).then(|| format!("{primary}:{cursor}"))))
    }
}
