//! The statements of a claim.

use std::time::Duration;

use leasehold::adapter::{Claimed, Head};
use leasehold::{Fence, Result, Value, Version};

use crate::crowd::{Crowd, MAX_SHARED_BYTES};
use crate::database::Database;
use crate::literal;
use crate::reads::unreadable;
use crate::request::Request;
use crate::scratch::LARGE_BYTES;
use crate::writes::Outcome;

pub(crate) async fn claim(
    (database, crowd): (&Database, &Crowd<Outcome>),
    fence: &Fence,
    key: Option<&str>,
    timeout: Duration,
) -> Result<Claimed> {
    let shared = || statements(fence, key, MAX_SHARED_BYTES);
    let rows = match crowd.share(fence.name(), shared, false, timeout).await? {
        Some(rows) => rows,
        None => {
            let sql = statements(fence, key, LARGE_BYTES);
            database.change(Request::fenced(&sql, fence), timeout).await?
        }
    };
    let mut rows =
        rows.into_iter().map(|(_, version, bytes)| (version.map(i64::unsigned_abs), bytes));
    let Some((Some(version), Some(receipts))) = rows.next() else { return Err(unreadable()) };
    let head = Head::new(version, receipts);
    Ok(match (key, rows.next()) {
        (Some(_), None) => Claimed::new(head, None),
        (_, Some((Some(version), Some(bytes)))) => {
            Claimed::new(head, Some(Value::new(bytes, Version::new(version))))
        }
        _ => Claimed::unread(head),
    })
}

/// The read is a statement of its own. One that also claimed would take its snapshot before it waits for
/// the mark, and miss a write that commits meanwhile.
fn statements(fence: &Fence, key: Option<&str>, most_bytes: usize) -> String {
    let claim = format!("SELECT 'head'::text, * FROM leasehold.claim({})", literal::fence(fence));
    let Some(key) = key else { return claim };
    format!(
        "{claim}; SELECT 'value'::text, version, CASE WHEN octet_length(value) <= {most_bytes} THEN value END \
         FROM leasehold.data WHERE {} AND key = {}",
        literal::is_name(fence.namespace(), fence.name()),
        literal::text(key)
    )
}
