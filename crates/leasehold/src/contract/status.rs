//! What a backend tells about a lock.

use std::time::Duration;

use crate::fence::{Mode, Owner, Token};
use crate::name::Name;

/// A lock that is not free, at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockStatus {
    /// The lock.
    pub name: Name,
    /// Who holds it, in order of arrival.
    pub holders: Vec<Holder>,
    /// How many wait for it.
    pub waiters: usize,
}

impl LockStatus {
    /// Puts a status together.
    pub fn new(name: Name, holders: Vec<Holder>, waiters: usize) -> Self {
        Self { name, holders, waiters }
    }
}

/// One holder of a lock. What a holder from another lock library does not tell is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// The number of its permit, if the lock is a semaphore.
    pub permit: Option<u32>,
    /// What a holder from another library has stored, and the server's number for that entry. It is
    /// shown only as a [`Leader`](crate::Leader), since for a plain lock it is a random id.
    pub(crate) foreign_entry: Option<(String, Option<Token>)>,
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
            permit: None,
            foreign_entry: None,
            owner: HiddenOwner::default(),
        }
    }

    /// Tells whose entry it is. A backend that has [members](crate::adapter::Member) must, so that
    /// revoking a permit can end its membership too.
    #[must_use]
    pub fn owned_by(self, owner: Owner) -> Self {
        Self { owner: HiddenOwner(Some(owner)), ..self }
    }

    /// A holder that uses another lock library.
    pub fn foreign(remaining: Option<Duration>) -> Self {
        Self {
            mode: Mode::Writer,
            token: None,
            label: None,
            remaining,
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
