//! Rows that exist only inside one transaction.

use std::fmt::Write;

use leasehold::{Batch, Fence};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::literal;

/// A batch with more goes as parameters. As a literal, a value takes the server over ten times its size.
pub(crate) const LARGE_BYTES: usize = 1 << 20;

/// A name in `leasehold.data` that no lock can have.
struct ScratchName(String);

impl ScratchName {
    fn new() -> Self {
        Self(format!("{:032x}", rand::random::<u128>()))
    }

    fn columns(&self) -> String {
        format!("chr(1), '{}'", self.0)
    }

    fn rows(&self) -> String {
        format!("namespace = chr(1) AND name = '{}'", self.0)
    }

    fn delete(&self) -> String {
        format!("DELETE FROM leasehold.data WHERE {}", self.rows())
    }
}

/// Changes nothing, but is logged. Its commit therefore waits until the standbys have all earlier ones.
pub(crate) fn empty_change() -> String {
    let name = ScratchName::new();
    format!("INSERT INTO leasehold.data VALUES ({}, '', 0, ''); {}", name.columns(), name.delete())
}

/// The values of a large batch, on their way to their keys.
///
/// They are first stored under a scratch name, which takes several messages but blocks nobody. One last
/// message applies the batch with stand-ins, and moves the rows into their place without copying them.
pub(crate) struct Upload<'a> {
    fence: &'a Fence,
    batch: &'a Batch,
    name: ScratchName,
    pub(crate) bytes: usize,
}

impl<'a> Upload<'a> {
    /// A plan for these very parameters would copy them.
    pub(crate) const SETTINGS: &'static str = "SET LOCAL plan_cache_mode = force_generic_plan";

    /// `None` if the batch is small.
    pub(crate) fn of(fence: &'a Fence, batch: &'a Batch) -> Option<Self> {
        let bytes: usize = values(batch).map(|(_, value)| value.len()).sum();
        (bytes > LARGE_BYTES).then(|| Self { fence, batch, name: ScratchName::new(), bytes })
    }

    /// Stores the values, inside a transaction that has run [`Upload::SETTINGS`].
    pub(crate) async fn send(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let mut sql = "INSERT INTO leasehold.data VALUES".to_owned();
        for (place, _) in values(self.batch).enumerate() {
            let (comma, key) = (if place == 0 { "" } else { "," }, 2 * place + 1);
            let _ = write!(sql, "{comma} ({}, ${key}, 0, ${})", self.name.columns(), key + 1);
        }
        let insert = sqlx::query(AssertSqlSafe(sql)).persistent(false);
        let insert = values(self.batch).fold(insert, |it, (key, value)| it.bind(key).bind(value));
        let sent = insert.execute(&mut *connection).await;
        sqlx::Connection::shrink_buffers(connection);
        sent.map(drop)
    }

    /// The statements that follow the batch. If it was not applied, they only remove the scratch rows.
    pub(crate) fn finish(&self) -> String {
        let (namespace, name) = (self.fence.namespace(), self.fence.name());
        format!(
            "WITH stand_ins AS (DELETE FROM leasehold.data WHERE {} AND key = ANY ({}) AND value = {} \
                RETURNING version), applied AS (SELECT max(version) AS version FROM stand_ins) \
             UPDATE leasehold.data SET namespace = {}, name = {}, version = applied.version \
             FROM applied WHERE {} AND applied.version IS NOT NULL; {}",
            literal::is_name(namespace, name),
            literal::texts(values(self.batch).map(|(key, _)| key)),
            literal::bytes(self.name.0.as_bytes()),
            literal::text(namespace.as_str()),
            literal::text(name.as_str()),
            self.name.rows(),
            self.name.delete(),
        )
    }
}

/// The changes of `batch`, with stand-ins if it has an `upload`.
pub(crate) fn changes<'a>(
    batch: &'a Batch,
    upload: Option<&'a Upload<'_>>,
) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> {
    let stand_in = upload.map(|upload| upload.name.0.as_bytes());
    batch.changes().map(move |(key, value)| (key, value.map(|value| stand_in.unwrap_or(value))))
}

fn values(batch: &Batch) -> impl Iterator<Item = (&str, &[u8])> {
    batch.changes().filter_map(|(key, value)| Some((key, value?)))
}
