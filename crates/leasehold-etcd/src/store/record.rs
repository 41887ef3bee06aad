//! The keys of one name, under its namespace.
//!
//! | key | value |
//! |---|---|
//! | `writer/NAME` | `TOKEN:OWNER` |
//! | `reader/NAME` | `TOKEN:CLAIMED_AT_MS` |
//! | `head/NAME` | the receipts; its mod revision is the head's version |
//! | `data/ESCAPED_NAME/KEY` | the value; its mod revision is its version |
//! | `state/NAME`, `index/ESCAPED_STATE/NAME` | the state; nothing |
//! | `floor` | the highest `TOKEN` pruned |
//!
//! Tokens have 16 digits, so that a txn's comparison of bytes orders them as numbers.

use etcd_client::{Compare, CompareOp, KeyValue, TxnOp, TxnResponse};
use leasehold::adapter::{Head, Mark, MarkAge, View};
use leasehold::{Fence, Mode, Result};

use crate::keys::{escape, gets, number, unreadable};

pub(super) fn digits(token: u64) -> String {
    format!("{token:016}")
}

pub(super) fn index_prefix(key_prefix: &str, state: &str) -> String {
    format!("{key_prefix}index/{}/", escape(state))
}

pub(super) struct Record<'a> {
    key_prefix: String,
    name: &'a str,
}

impl<'a> Record<'a> {
    pub(super) fn of(view: View<'a>) -> Self {
        Self { key_prefix: view.namespace().key_prefix(), name: view.name().as_str() }
    }

    pub(super) fn key(&self, kind: &str) -> String {
        [&self.key_prefix, kind, "/", self.name].concat()
    }

    pub(super) fn data(&self, key: &str) -> String {
        [&self.key_prefix, "data/", &escape(self.name), "/", key].concat()
    }

    pub(super) fn index(&self, state: &str) -> String {
        index_prefix(&self.key_prefix, state) + self.name
    }

    pub(super) fn floor(&self) -> String {
        [&self.key_prefix, "floor"].concat()
    }

    /// True exactly when [`Mark::admit`] passes. A comparison with a missing key's value is false.
    pub(super) fn admits(&self, fence: &Fence) -> Vec<Compare> {
        let (writer, reader, token) =
            (self.key("writer"), self.key("reader"), digits(fence.token().get()));
        // A stored `TOKEN:…` is above the bare `TOKEN`.
        if fence.mode() == Mode::Writer {
            let is_writer =
                Compare::value(writer, CompareOp::Equal, format!("{token}:{}", fence.owner()));
            vec![is_writer, Compare::value(reader, CompareOp::Less, token)]
        } else {
            vec![
                Compare::value(writer, CompareOp::Less, token.as_str()),
                Compare::value(reader, CompareOp::Greater, token),
            ]
        }
    }

    pub(super) fn put_mark(&self, mark: Mark) -> [TxnOp; 2] {
        let owner = mark.owner.map(|owner| owner.to_string()).unwrap_or_default();
        [
            TxnOp::put(self.key("writer"), format!("{}:{owner}", digits(mark.writer)), None),
            TxnOp::put(
                self.key("reader"),
                format!("{}:{}", digits(mark.reader), MarkAge::now_ms()),
                None,
            ),
        ]
    }

    /// The gets that [`Snapshot::read`] takes apart.
    pub(super) fn snapshot(&self) -> [TxnOp; 4] {
        [self.key("writer"), self.key("reader"), self.key("head"), self.floor()]
            .map(|key| TxnOp::get(key, None))
    }

    /// True while the mark is what `snapshot` found.
    pub(super) fn unchanged(&self, snapshot: &Snapshot) -> Vec<Compare> {
        let same =
            |key: String, revision: i64| Compare::mod_revision(key, CompareOp::Equal, revision);
        let floor =
            (snapshot.mark_revision == 0).then(|| same(self.floor(), snapshot.floor_revision));
        floor.into_iter().chain([same(self.key("writer"), snapshot.mark_revision)]).collect()
    }
}

/// A name's mark and head at one revision.
pub(super) struct Snapshot {
    pub(super) mark: Mark,
    pub(super) head: Head,
    mark_revision: i64,
    floor_revision: i64,
}

impl Snapshot {
    pub(super) fn read(response: &TxnResponse) -> Result<Self> {
        let [writer, reader, head, floor] = gets(response)?.map(|mut found| found.pop());
        let mark = match (&writer, &reader) {
            (Some(found), Some(reader)) => {
                let (writer, owner) = fields(found)?;
                let owner =
                    Some(owner).filter(|owner| !owner.is_empty()).map(str::parse).transpose();
                Mark::new(writer, owner.map_err(|_| unreadable(found))?, fields(reader)?.0)
            }
            (None, None) => Mark::floor(number(floor.as_ref())?),
            (Some(half), None) | (None, Some(half)) => return Err(unreadable(half)),
        };
        let revision = |found: &Option<KeyValue>| found.as_ref().map_or(0, KeyValue::mod_revision);
        let head = Head::new(
            revision(&head).unsigned_abs(),
            head.map(|head| head.into_key_value().1).unwrap_or_default(),
        );
        Ok(Self { mark, head, mark_revision: revision(&writer), floor_revision: revision(&floor) })
    }
}

/// Takes `TOKEN:REST` apart.
pub(super) fn fields(found: &KeyValue) -> Result<(u64, &str)> {
    let fields = found
        .value_str()
        .ok()
        .and_then(|text| text.split_once(':'))
        .filter(|(token, _)| token.len() == 16);
    fields
        .and_then(|(token, rest)| Some((token.parse().ok()?, rest)))
        .ok_or_else(|| unreadable(found))
}
