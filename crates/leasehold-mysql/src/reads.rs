//! Requests whose answers begin with a name's mark.

use std::time::Duration;

use leasehold::adapter::{Claimed, Head, KeyRange, Mark, Values, View};
use leasehold::{Error, ErrorKind, Fence, Result, Value, Version};

use crate::database::Database;
use crate::encoding::texts;
use crate::errors::{number, unreadable};
use crate::request::{Request, Row};

const READ: &str = "CALL leasehold_read(?, ?, ?, ?, ?, ?, ?)";
/// A larger value is read apart from its claim, where a slow link gets more time.
const MAX_CLAIMED_BYTES: u64 = 64 << 10;
const MAX_KEYS: usize = 256;

pub(crate) struct Found {
    pub(crate) has_mark: bool,
    /// Or else the prune floor.
    pub(crate) mark: Mark,
    pub(crate) head: Head,
    rest: Vec<Row>,
}

impl Found {
    fn new(mut rows: Vec<Row>, fence: Option<&Fence>) -> Result<Self> {
        let rest = rows.split_off(rows.len().min(1));
        let row = rows.pop().ok_or_else(unreadable)?;
        let mark = Mark::new(row.number(1)?, row.text(2)?.parse().ok(), row.number(3)?);
        fence.map_or(Ok(()), |fence| mark.admit(fence))?;
        let head = Head::new(row.number(4)?, row.bytes(5)?.to_vec());
        Ok(Self { has_mark: row.number(0)? != 0, mark, head, rest })
    }

    fn values(&self) -> Result<Vec<Option<Value>>> {
        let value = |row: &Row| {
            let (version, bytes) = (row.number_or_null(0)?, row.bytes(1)?);
            Ok(version.map(|version| Value::new(bytes.to_vec(), Version::new(version))))
        };
        self.rest.iter().map(value).collect()
    }
}

pub(crate) async fn claim(
    database: &Database,
    fence: &Fence,
    key: Option<&str>,
    timeout: Duration,
) -> Result<Claimed> {
    let request = Request::about(
        "CALL leasehold_claim(?, ?, ?, ?, ?, ?, ?)",
        fence.namespace(),
        fence.name(),
    );
    let request = request.bytes(fence.name().as_str()).fence(fence).bytes(texts(key));
    database.ensure_schema(timeout).await?;
    let rows =
        database.send(request.number(MAX_CLAIMED_BYTES), timeout).await.map_err(|error| {
            // It commits the mark before it waits for old holders.
            match (error.kind(), number(&error)) {
                (ErrorKind::Unavailable, Some(1205 | 1213)) => {
                    Error::new(ErrorKind::Indeterminate, error.to_string()).with_source(error)
                }
                _ => error,
            }
        })?;
    let found = Found::new(rows, Some(fence))?;
    Ok(match found.values()?.pop() {
        Some(value) => Claimed::new(found.head, value),
        None => Claimed::unread(found.head),
    })
}

/// The mark and the whole head.
pub(crate) async fn look(database: &Database, view: View<'_>, timeout: Duration) -> Result<Found> {
    let request = Request::about(READ, view.namespace(), view.name()).number(true).bytes("");
    let request = request.number(0).number(0).number(false);
    Found::new(database.call(request, timeout).await?, view.fence())
}

pub(crate) async fn get_many(
    database: &Database,
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Values> {
    let request = Request::about(READ, view.namespace(), view.name()).number(false);
    let request = request.bytes(texts(keys.iter().copied().take(MAX_KEYS)));
    let request = request.number(Values::ENOUGH_BYTES).number(i64::MAX).number(view.is_durable());
    let found = Found::new(database.call(request, timeout).await?, view.fence())?;
    Ok(Values::new(found.values()?, Some(found.head.version)))
}

pub(crate) async fn keys(
    database: &Database,
    view: View<'_>,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<String>> {
    let request =
        Request::about("CALL leasehold_keys(?, ?, ?, ?, ?)", view.namespace(), view.name());
    let found = Found::new(database.call(request.range(range), timeout).await?, view.fence())?;
    found.rest.iter().map(|row| row.text(0).map(str::to_owned)).collect()
}
