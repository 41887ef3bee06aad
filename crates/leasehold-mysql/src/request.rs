//! One statement of the store's own, and its rows. Users' text is only ever an argument.

use leasehold::adapter::KeyRange;
use leasehold::{Fence, Mode, Name, Namespace, Owner, Result};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, MySqlConnection, Row as _};

use crate::encoding::id;
use crate::errors::unreadable;

pub(crate) struct Request {
    sql: String,
    arguments: Vec<Argument>,
    pub(crate) subject: Option<u64>,
    pub(crate) is_urgent: bool,
}

enum Argument {
    Bytes(Option<Vec<u8>>),
    Number(Option<u64>),
}

impl Request {
    /// Without arguments, `sql` may be several statements.
    pub(crate) fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), arguments: Vec::new(), subject: None, is_urgent: false }
    }

    /// With the name's id and its namespace as the first two arguments.
    pub(crate) fn about(sql: &str, namespace: &Namespace, name: &Name) -> Self {
        let subject = Some(leasehold::adapter::subject_of(name));
        Self { subject, ..Self::new(sql) }.bytes(id(namespace, name)).bytes(namespace.as_str())
    }

    pub(crate) fn bytes(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.bytes_or_null(Some(bytes))
    }

    pub(crate) fn bytes_or_null(mut self, bytes: Option<impl Into<Vec<u8>>>) -> Self {
        self.arguments.push(Argument::Bytes(bytes.map(Into::into)));
        self
    }

    pub(crate) fn number(self, number: impl TryInto<u64>) -> Self {
        self.number_or_null(Some(number.try_into().unwrap_or(u64::MAX)))
    }

    pub(crate) fn number_or_null(mut self, number: Option<u64>) -> Self {
        self.arguments.push(Argument::Number(number));
        self
    }

    pub(crate) fn owner(self, owner: Option<Owner>) -> Self {
        self.bytes_or_null(owner.map(|owner| owner.to_string()))
    }

    /// Its token, and a writer's owner.
    pub(crate) fn fence(self, fence: &Fence) -> Self {
        let owner = (fence.mode() == Mode::Writer).then(|| fence.owner());
        self.number(fence.token().get()).owner(owner)
    }

    /// Its start, end and limit. No text has the byte 255.
    pub(crate) fn range(self, range: &KeyRange) -> Self {
        let end = range.end.clone().map_or(vec![u8::MAX], String::into_bytes);
        self.bytes(range.start.as_str()).bytes(end).number(range.limit)
    }

    pub(crate) fn size(&self) -> usize {
        let size = |argument: &Argument| match argument {
            Argument::Bytes(Some(bytes)) => bytes.len(),
            _ => 0,
        };
        self.sql.len() + self.arguments.iter().map(size).sum::<usize>()
    }

    pub(crate) async fn run(self, connection: &mut MySqlConnection) -> sqlx::Result<Vec<Row>> {
        let sql = AssertSqlSafe(self.sql);
        let rows = if self.arguments.is_empty() {
            sqlx::raw_sql(sql).fetch_all(connection).await?
        } else {
            let query = self.arguments.into_iter().fold(sqlx::query(sql), |query, it| match it {
                Argument::Bytes(bytes) => query.bind(bytes),
                Argument::Number(number) => query.bind(number),
            });
            query.fetch_all(connection).await?
        };
        Ok(rows.into_iter().map(Row).collect())
    }
}

/// The two servers give one expression different types, so these go by the column's place alone.
pub(crate) struct Row(MySqlRow);

impl Row {
    pub(crate) fn number_or_null(&self, column: usize) -> Result<Option<u64>> {
        self.0.try_get_unchecked(column).map_err(|_| unreadable())
    }

    /// 0 for NULL.
    pub(crate) fn number(&self, column: usize) -> Result<u64> {
        Ok(self.number_or_null(column)?.unwrap_or(0))
    }

    /// Empty for NULL.
    pub(crate) fn bytes(&self, column: usize) -> Result<&[u8]> {
        let bytes: Option<&[u8]> = self.0.try_get_unchecked(column).map_err(|_| unreadable())?;
        Ok(bytes.unwrap_or_default())
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str> {
        str::from_utf8(self.bytes(column)?).map_err(|_| unreadable())
    }
}

pub(crate) fn first(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(unreadable)
}
