//! What a backend tells about a lock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fence::{Mode, Owner, Token};
use crate::name::Name;

/// A lock that is not free, at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LockStatus {
    /// The lock.
    pub name: Name,
    /// Who holds it, in order of arrival.
    pub holders: Vec<Holder>,
    /// How many wait for it.
    pub waiters: usize,
    /// The labels of the first 100 of them, in order of arrival. Those who wait for a permit, and
    /// clients of other libraries, have none.
    pub waiter_labels: Vec<String>,
}

impl LockStatus {
    /// The most that [`LockStatus::waiter_labels`] holds.
    pub const MAX_WAITER_LABELS: usize = 100;

    /// Puts a status together.
    pub fn new(name: Name, holders: Vec<Holder>, waiters: usize) -> Self {
        Self { name, holders, waiters, waiter_labels: Vec::new() }
    }

    /// Tells who waits. Of `labels`, only as many are read as are kept.
    #[must_use]
    pub fn with_waiter_labels(self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let labels = labels.into_iter().take(Self::MAX_WAITER_LABELS).map(Into::into);
        Self { waiter_labels: labels.collect(), ..self }
    }
}

/// One holder of a lock. What a holder from another lock library does not tell is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holder {
    /// Alone, or beside other readers.
    pub mode: Mode,
    /// Its token.
    pub token: Option<Token>,
    /// Its label, by default its host and process id. Anyone with access to the backend may have
    /// written it.
    pub label: Option<String>,
    /// What is left of its lease, by the server's clock.
    pub remaining: Option<Duration>,
    /// How long it has held the lock: by the server's clock on Redis, and otherwise by the clocks of its
    /// host and of this one. `None` also for a holder that runs 0.1.0.
    pub held: Option<Duration>,
    /// The number of its permit, if the lock is a semaphore.
    pub permit: Option<u32>,
    /// What a holder from another library has stored, and the server's number for that entry. It is
    /// shown only as a [`Leader`](crate::Leader), since for a plain lock it is a random id.
    #[serde(skip)]
    pub(crate) foreign_entry: Option<(String, Option<Token>)>,
    #[serde(skip)]
    pub(crate) owner: HiddenOwner,
}

/// Is neither shown nor compared.
#[derive(Clone, Copy, Default, Eq)]
pub(crate) struct HiddenOwner(pub(crate) Option<Owner>);

impl PartialEq for HiddenOwner {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for HiddenOwner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Holder {
    /// A holder that uses leasehold.
    pub fn new(mode: Mode, token: Token, label: impl Into<String>, remaining: Duration) -> Self {
        Self {
            mode,
            token: Some(token),
            label: Some(label.into()),
            remaining: Some(remaining),
            held: None,
            permit: None,
            foreign_entry: None,
            owner: HiddenOwner::default(),
        }
    }

    /// Tells whose entry it is. A backend that has [members](crate::adapter::Member) must, so that
    /// revoking a permit can end its membership too. Without it, [`Holder::held`] is not known.
    #[must_use]
    pub fn owned_by(self, owner: Owner) -> Self {
        Self { owner: HiddenOwner(Some(owner)), held: owner.age(), ..self }
    }

    /// After [`Holder::owned_by`], for a server with a clock: how long ago it made the entry.
    #[must_use]
    pub fn aged(self, age: Duration) -> Self {
        Self { held: self.held.map(|_| age), ..self }
    }

    /// A holder that uses another lock library.
    pub fn foreign(remaining: Option<Duration>) -> Self {
        Self {
            mode: Mode::Writer,
            token: None,
            label: None,
            remaining,
            held: None,
            permit: None,
            foreign_entry: None,
            owner: HiddenOwner::default(),
        }
    }

    /// [`Holder::foreign`] for a backend that can read the holder's entry: its `value`, and its
    /// `revision` if the server numbers its entries. [`Election::leader`](crate::Election::leader)
    /// reports them.
    pub fn foreign_with(
        value: &[u8],
        revision: Option<Token>,
        remaining: Option<Duration>,
    ) -> Self {
        let value = String::from_utf8_lossy(value).into_owned();
        Self { foreign_entry: Some((value, revision)), ..Self::foreign(remaining) }
    }
}
