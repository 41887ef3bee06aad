//! What a store is asked, and what it answers.

use std::time::{Duration, SystemTime};

use super::batch::{Batch, Value, Version};
use super::mark::Mark;
use crate::fence::Fence;
use crate::name::{Name, Namespace};

/// Whose data a read is for, and whether it checks a fence.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    namespace: &'a Namespace,
    name: &'a Name,
    fence: Option<&'a Fence>,
    is_durable: bool,
}

impl<'a> View<'a> {
    /// A read that passes only while `fence` does.
    pub fn fenced(fence: &'a Fence) -> Self {
        Self { fence: Some(fence), ..Self::unfenced(fence.namespace(), fence.name()) }
    }

    /// A look from outside.
    pub fn unfenced(namespace: &'a Namespace, name: &'a Name) -> Self {
        Self { namespace, name, fence: None, is_durable: false }
    }

    /// The same, for values that are to be reported as done. See [`View::is_durable`].
    #[must_use]
    pub fn durable(self) -> Self {
        Self { is_durable: true, ..self }
    }

    /// Whether each value that the read finds must be as durable as an acknowledged write.
    ///
    /// A server may show a write before its replicas have it. Its store must then wait for them as a
    /// write does, or fail. A store that shows only durable writes can ignore this.
    pub fn is_durable(self) -> bool {
        self.is_durable
    }

    /// The namespace of the lock.
    pub fn namespace(self) -> &'a Namespace {
        self.namespace
    }

    /// The lock whose keys are read.
    pub fn name(self) -> &'a Name {
        self.name
    }

    /// The fence to check, if any.
    pub fn fence(self) -> Option<&'a Fence> {
        self.fence
    }
}

/// What [`Store::get_many`](crate::Store::get_many) has read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Values {
    /// One for each of the first keys, in their order.
    pub values: Vec<Option<Value>>,
    /// The name's [`Head::version`] at that moment, if the store tells it.
    pub head: Option<u64>,
}

impl Values {
    /// A store that can count bytes as it reads adds no more values once it has this many.
    pub const ENOUGH_BYTES: usize = 1 << 20;

    /// Puts a reply together.
    pub fn new(values: Vec<Option<Value>>, head: Option<u64>) -> Self {
        Self { values, head }
    }
}

/// The latest write to a name. Every write must name the head that it follows, so a second copy of
/// it finds the head moved and does nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// That write's version. Before the first write: any number below all versions to come.
    pub version: u64,
    /// That write's [`Write::receipts`]. Empty before the first write.
    pub receipts: Vec<u8>,
}

impl Head {
    /// A head as it was stored.
    pub fn new(version: u64, receipts: Vec<u8>) -> Self {
        Self { version, receipts }
    }

    /// The head of a [`Lane`], from the value under its key.
    pub fn of_lane(value: Option<Value>) -> Self {
        value.map_or_else(Self::default, |value| Self::new(value.version.get(), value.bytes))
    }
}

/// What [`Store::claim_and_get`](crate::Store::claim_and_get) has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claimed {
    /// The name's head.
    pub head: Head,
    /// What the key holds, if it was read.
    pub read: Option<Option<Value>>,
}

impl Claimed {
    /// A claim that has read its key.
    pub fn new(head: Head, value: Option<Value>) -> Self {
        Self { head, read: Some(value) }
    }

    /// A claim that leaves the read to its caller.
    pub fn unread(head: Head) -> Self {
        Self { head, read: None }
    }
}

/// A further head of a name, to which a handle moves when others keep moving the name's own.
///
/// A store keeps it like a value under [`Lane::key`]: the bytes are the receipts, and the value's
/// version is the head's. An unused lane has the default [`Head`]. Pruning removes lanes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane(u8);

impl Lane {
    /// The keys of all lanes sort below this, and all other keys at or above it.
    pub const KEYS_END: &str = "\u{1f}";

    /// One of a name's 256 lanes.
    pub fn new(number: u8) -> Self {
        Self(number)
    }

    /// Where it is kept among the name's keys.
    pub fn key(self) -> String {
        format!("\u{1e}lane/{}", self.0)
    }
}

/// A batch, and what makes it apply at most once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Write<'a> {
    /// The conditions and changes.
    pub batch: &'a Batch,
    /// The [`Head::version`] that must be current.
    pub follows: u64,
    /// Opaque bytes to keep in the new head. They tell a writer whether its lost write was applied.
    pub receipts: &'a [u8],
    /// It records an effect that has run, so a store that queues requests sends it before new work.
    pub is_urgent: bool,
}

impl<'a> Write<'a> {
    /// Puts a write together.
    pub fn new(batch: &'a Batch, follows: u64, receipts: &'a [u8]) -> Self {
        Self { batch, follows, receipts, is_urgent: false }
    }
}

/// What became of a write that passed the fence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Written {
    /// It was applied. This is the version of the head and of every value that it put.
    Applied(Version),
    /// Nothing was changed, because this is the head now.
    Moved(Head),
    /// Nothing was changed, because a condition failed.
    Conflict,
}

/// A name to [remove](crate::Store::remove), and what must hold for that.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Removal<'a> {
    /// The namespace of the lock.
    pub namespace: &'a Namespace,
    /// The lock.
    pub name: &'a Name,
    /// The mark that it must still have.
    pub mark: Mark,
    /// Whether it must have no keys besides [lanes](Lane::KEYS_END). Its last holder has not been
    /// shut out, and may have put one.
    pub only_if_empty: bool,
}

impl<'a> Removal<'a> {
    /// Puts a removal together.
    pub fn new(namespace: &'a Namespace, name: &'a Name, mark: Mark, only_if_empty: bool) -> Self {
        Self { namespace, name, mark, only_if_empty }
    }
}

/// What outlives the names that were pruned. 0 stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Floors {
    /// The prune floor: the highest token pruned.
    pub token: u64,
    /// No pruned name has had a higher version.
    pub version: u64,
}

impl Floors {
    /// Puts floors together.
    pub fn new(token: u64, version: u64) -> Self {
        Self { token, version }
    }
}

/// A name with a mark.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MarkAge {
    /// The lock.
    pub name: Name,
    /// When a claim last raised the mark.
    pub claimed_at: SystemTime,
}

impl MarkAge {
    /// From milliseconds since 1970.
    pub fn new(name: Name, claimed_at_ms: u64) -> Self {
        let claimed_at = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(claimed_at_ms));
        Self { name, claimed_at: claimed_at.unwrap_or_else(SystemTime::now) }
    }

    /// This host's time in milliseconds since 1970, for stores that have no clock.
    pub fn now_ms() -> u64 {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        u64::try_from(since_1970.as_millis()).unwrap_or(u64::MAX)
    }
}
