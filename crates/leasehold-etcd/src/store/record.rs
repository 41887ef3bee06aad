//! The keys of one name, under its namespace.
//!
//! | key | value |
//! |---|---|
//! | `writer/NAME` | `TOKEN:OWNER` |
//! | `reader/NAME` | `TOKEN:CLAIMED_AT_MS` |
//! | `head/NAME` | the receipts; its mod revision is the head's version |
//! | `data/ESCAPED_NAME/KEY` | the value; its mod revision is its version |
//! | `data/ESCAPED_NAME/` and a lane's key | like `head/NAME` |
//! | `state/NAME`, `index/ESCAPED_STATE/NAME` | the state; nothing |
//! | `index/`, U+001F, `agenda/ENTRY` | nothing |
//! | `floor` | the prune floor: the highest `TOKEN` pruned |
//!
//! Tokens have 16 digits, so that a txn's comparison of bytes orders them as numbers.

use etcd_client::{Compare, CompareOp, DeleteOptions, KeyValue, Txn, TxnOp, TxnResponse};
use leasehold::adapter::{Head, Lane, Mark, MarkAge, View, Write};
use leasehold::{Batch, Fence, Mode, Result, Value, Version};

use crate::keys::{escape, gets, number, unreadable};

fn digits(token: u64) -> String {
    format!("{token:016}")
}

pub(super) fn index_prefix(key_prefix: &str, state: &str) -> String {
    format!("{key_prefix}index/{}/", escape(state))
}

pub(super) fn prune_floor(key_prefix: &str) -> String {
    [key_prefix, "floor"].concat()
}

pub(super) fn raise_prune_floor(key_prefix: &str, token: u64) -> Txn {
    Txn::new()
        .when([Compare::value(prune_floor(key_prefix), CompareOp::Greater, digits(token))])
        .and_then([])
        .or_else([TxnOp::put(prune_floor(key_prefix), digits(token), None)])
}

/// 0 if there is no key.
pub(super) fn revision_of(found: &Option<KeyValue>) -> i64 {
    found.as_ref().map_or(0, KeyValue::mod_revision)
}

pub(super) fn value(found: KeyValue) -> Value {
    let version = Version::new(found.mod_revision().unsigned_abs());
    Value::new(found.into_key_value().1, version)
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

    fn head(&self, lane: Option<Lane>) -> String {
        lane.map_or_else(|| self.key("head"), |lane| self.data(&lane.key()))
    }

    fn index(&self, state: &[u8]) -> String {
        index_prefix(&self.key_prefix, &String::from_utf8_lossy(state)) + self.name
    }

    fn prune_floor(&self) -> String {
        prune_floor(&self.key_prefix)
    }

    /// Runs `then` if `fence` passes and `when` holds, and else takes a snapshot.
    pub(super) fn guarded(
        &self,
        fence: Option<&Fence>,
        lane: Option<Lane>,
        mut when: Vec<Compare>,
        then: Vec<TxnOp>,
    ) -> Txn {
        when.extend(fence.into_iter().flat_map(|fence| self.admits(fence)));
        Txn::new().when(when).and_then(then).or_else(self.snapshot(lane))
    }

    /// True exactly when [`Mark::admit`] passes. A comparison with a missing key's value is false.
    fn admits(&self, fence: &Fence) -> Vec<Compare> {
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
        let reader = format!("{}:{}", digits(mark.reader), MarkAge::now_ms());
        [
            TxnOp::put(self.key("writer"), writer_text(mark), None),
            TxnOp::put(self.key("reader"), reader, None),
        ]
    }

    /// Makes a writer's claim if its token is above the mark, or above the prune floor for a name with
    /// none, and then reads the head and `key`. A txn cannot keep the reader token and renew the time
    /// beside it, so that becomes 0: below the writer's, it admits nobody either way.
    pub(super) fn outrank(&self, fence: &Fence, key: Option<&str>) -> Txn {
        let (token, mark) = (fence.token().get(), || ["writer", "reader"].map(|it| self.key(it)));
        let raise = || {
            let gets = [self.head(None)].into_iter().chain(key.map(|key| self.data(key)));
            let puts = self.put_mark(Mark::new(token, Some(fence.owner()), 0));
            Vec::from_iter(puts.into_iter().chain(gets.map(|key| TxnOp::get(key, None))))
        };
        let is_pruned = Compare::value(self.prune_floor(), CompareOp::Greater, digits(token - 1));
        let unless_pruned = Txn::new().when([is_pruned]).and_then([]).or_else(raise());
        let if_unmarked = Txn::new()
            .when(mark().map(|key| Compare::version(key, CompareOp::Equal, 0)))
            .and_then([TxnOp::txn(unless_pruned)]);
        Txn::new()
            .when(mark().map(|key| Compare::value(key, CompareOp::Less, digits(token))))
            .and_then(raise())
            .or_else([TxnOp::txn(if_unmarked)])
    }

    pub(super) fn mark_is(&self, mark: Mark) -> Vec<Compare> {
        // `;` is the character after `:`.
        let reader = |ending: &str| digits(mark.reader) + ending;
        vec![
            Compare::value(self.key("writer"), CompareOp::Equal, writer_text(mark)),
            Compare::value(self.key("reader"), CompareOp::Greater, reader("")),
            Compare::value(self.key("reader"), CompareOp::Less, reader(";")),
        ]
    }

    /// The gets that [`Snapshot::read`] takes apart.
    pub(super) fn snapshot(&self, lane: Option<Lane>) -> [TxnOp; 4] {
        [self.key("writer"), self.key("reader"), self.head(lane), self.prune_floor()]
            .map(|key| TxnOp::get(key, None))
    }

    /// True while a claim by `fence` that `snapshot` allows is still right.
    pub(super) fn claimable(&self, snapshot: &Snapshot, fence: &Fence) -> Vec<Compare> {
        let same =
            |key: String, revision: i64| Compare::mod_revision(key, CompareOp::Equal, revision);
        let floor = (snapshot.mark_revision == 0).then(|| {
            // A reader's mark takes the prune floor for its writer. A writer's need only be above
            // it, so a prune that keeps raising it does not hold the claim up.
            if fence.mode() == Mode::Writer && snapshot.floor_revision > 0 {
                return Compare::value(
                    self.prune_floor(),
                    CompareOp::Less,
                    digits(fence.token().get()),
                );
            }
            same(self.prune_floor(), snapshot.floor_revision)
        });
        floor.into_iter().chain([same(self.key("writer"), snapshot.mark_revision)]).collect()
    }

    /// What `write` requires and what it does, apart from the index and the agenda.
    pub(super) fn write(&self, lane: Option<Lane>, write: Write<'_>) -> (Vec<Compare>, Vec<TxnOp>) {
        let (mut when, mut then) = self.batch(write.batch);
        when.push(is_at(self.head(lane), write.follows));
        then.push(TxnOp::put(self.head(lane), write.receipts, None));
        (when, then)
    }

    /// The same without a head.
    pub(super) fn batch(&self, batch: &Batch) -> (Vec<Compare>, Vec<TxnOp>) {
        let when = batch.conditions().map(|(key, version)| {
            // 0 stands for absent, and no value has that version.
            is_at(self.data(key), version.map_or(0, |version| version.get().max(1)))
        });
        let then = batch.changes().map(|(key, value)| match value {
            Some(value) => TxnOp::put(self.data(key), value, None),
            None => TxnOp::delete(self.data(key), None),
        });
        (when.collect(), then.collect())
    }

    /// True while the state's key is as it was `found`.
    pub(super) fn state_is(&self, found: Option<&KeyValue>) -> Compare {
        let revision = found.map_or(0, KeyValue::mod_revision);
        Compare::mod_revision(self.key("state"), CompareOp::Equal, revision)
    }

    pub(super) fn move_in_index(&self, old: Option<&KeyValue>, state: &str) -> Vec<TxnOp> {
        let old = old.map(KeyValue::value).filter(|old| *old != state.as_bytes());
        let enter = [
            TxnOp::put(self.key("state"), state, None),
            TxnOp::put(self.index(state.as_bytes()), "", None),
        ];
        old.map(|old| TxnOp::delete(self.index(old), None)).into_iter().chain(enter).collect()
    }

    /// True if the name has no keys besides lanes.
    pub(super) fn is_empty(&self) -> Compare {
        // No UTF-8 text holds the byte 255.
        let end = [self.data("").as_bytes(), &[u8::MAX]].concat();
        Compare::mod_revision(self.data(Lane::KEYS_END), CompareOp::Equal, 0).with_range(end)
    }

    /// Deletes all of the name, and raises the prune floor to `token`.
    pub(super) fn remove(&self, state: Option<&KeyValue>, token: u64) -> Vec<TxnOp> {
        let raise_floor = raise_prune_floor(&self.key_prefix, token);
        let keys = ["writer", "reader", "head", "state"].map(|kind| self.key(kind));
        let keys = keys.into_iter().chain(state.map(|state| self.index(state.value())));
        let data = TxnOp::delete(self.data(""), Some(DeleteOptions::new().with_prefix()));
        keys.map(|key| TxnOp::delete(key, None)).chain([data, TxnOp::txn(raise_floor)]).collect()
    }
}

fn is_at(key: String, version: u64) -> Compare {
    Compare::mod_revision(key, CompareOp::Equal, version.try_into().unwrap_or(-1))
}

fn writer_text(mark: Mark) -> String {
    let owner = mark.owner.map(|owner| owner.to_string()).unwrap_or_default();
    format!("{}:{owner}", digits(mark.writer))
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
            (Some(writer), Some(reader)) => read_mark(writer, reader)?,
            (None, None) => Mark::floor(number(floor.as_ref())?),
            (Some(half), None) | (None, Some(half)) => return Err(unreadable(half)),
        };
        let (mark_revision, floor_revision) = (revision_of(&writer), revision_of(&floor));
        Ok(Self { mark, head: Head::of_lane(head.map(value)), mark_revision, floor_revision })
    }

    /// `None` where the prune floor stands in for it.
    pub(super) fn own_mark(&self) -> Option<Mark> {
        (self.mark_revision > 0).then_some(self.mark)
    }
}

pub(super) fn read_mark(writer: &KeyValue, reader: &KeyValue) -> Result<Mark> {
    let (token, owner) = fields(writer)?;
    let owner = Some(owner).filter(|owner| !owner.is_empty()).map(str::parse).transpose();
    Ok(Mark::new(token, owner.map_err(|_| unreadable(writer))?, fields(reader)?.0))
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
