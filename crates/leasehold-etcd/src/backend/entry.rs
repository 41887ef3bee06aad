//! A key in a lock's queue.
//!
//! Every key under `PREFIX` + name + `/` is a holder or a waiter, and the lowest create revision
//! holds, as with `etcdctl lock`. Ours have the value `leasehold:1:OFFSET:OWNER:MODE:LABEL`, and
//! their token is the create revision plus that offset. A key that has been put again, with the same
//! value, is that of a holder that is asked to stop.

use etcd_client::KeyValue;
use leasehold::adapter::{Keyspace, Request, count_holders};
use leasehold::{Error, Mode, Name, Owner, Result, Token};

use crate::keys::escape;

pub(super) fn queue_prefix(keyspace: &Keyspace, name: &Name) -> String {
    [keyspace.lock_prefix(), &escape(name.as_str()), "/"].concat()
}

/// What the keys of all slots of a semaphore start with.
pub(super) fn slots_prefix(keyspace: &Keyspace, name: &Name) -> String {
    queue_prefix(keyspace, &name.slot(0)).trim_end_matches("0/").to_owned()
}

/// The slot in whose queue `key` is.
pub(super) fn slot_in(key: &[u8], slots_prefix: &str) -> Option<u32> {
    str::from_utf8(key).ok()?.strip_prefix(slots_prefix)?.split_once('/')?.0.parse().ok()
}

/// A short lock prefix can make a queue cover the namespace's other keys, which never go.
pub(super) fn refuse_own_keys(queue: &str, key_prefix: &str, name: &Name) -> Result<()> {
    const OWN: [&str; 9] =
        ["", "data/", "gate/", "head/", "index/", "layout/", "reader/", "state/", "writer/"];
    if !queue.strip_prefix(key_prefix).is_some_and(|rest| OWN.contains(&rest)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "under this lock prefix {name:?} would cover leasehold's own keys: use another name or namespace"
    )))
}

pub(super) fn value(request: &Request, offset: u64) -> String {
    format!("leasehold:1:{offset}:{}:{}:{}", request.owner, request.mode.letter(), request.label)
}

pub(super) fn token(create_revision: i64, offset: u64) -> Result<Token> {
    let token = offset.checked_add_signed(create_revision).and_then(|token| Token::new(token).ok());
    token.ok_or_else(|| {
        Error::unreadable(format!("the revision {create_revision} plus offset {offset} as a token"))
    })
}

pub(super) struct Entry<'a> {
    pub(super) token: Token,
    pub(super) owner: Owner,
    pub(super) mode: Mode,
    pub(super) label: &'a str,
}

impl<'a> Entry<'a> {
    /// `None` for a foreign key.
    pub(super) fn read(found: &'a KeyValue) -> Option<Self> {
        let mut fields = found.value_str().ok()?.strip_prefix("leasehold:1:")?.splitn(4, ':');
        Some(Self {
            token: token(found.create_revision(), fields.next()?.parse().ok()?).ok()?,
            owner: fields.next()?.parse().ok()?,
            mode: Mode::from_letter(fields.next()?)?,
            label: fields.next()?,
        })
    }
}

/// Splits a queue into its holders and its waiters.
pub(super) fn holders(mut queue: Vec<KeyValue>) -> (Vec<KeyValue>, Vec<KeyValue>) {
    queue.sort_by_key(KeyValue::create_revision);
    let modes =
        queue.iter().map(|found| Entry::read(found).map_or(Mode::Writer, |entry| entry.mode));
    let waiters = queue.split_off(count_holders(modes));
    (queue, waiters)
}
