//! Which primary serves which slots.

use std::ops::RangeInclusive;

use leasehold::Result;
use redis::Value;

use super::config::Address;
use super::errors::parse;
use crate::slots::SLOTS;

pub(super) type SlotOwners = Vec<(RangeInclusive<u16>, Address)>;

pub(super) fn sole_owner(address: Address) -> SlotOwners {
    vec![(0..=SLOTS - 1, address)]
}

/// Reads the reply to `CLUSTER SLOTS` of the node at `from`.
pub(super) fn slot_owners(ranges: Vec<Vec<Value>>, from: &Address) -> Result<SlotOwners> {
    let owner = |range: Vec<Value>| {
        let mut fields = range.into_iter();
        let mut field = || fields.next().unwrap_or_default();
        let slots = parse(field())?..=parse(field())?;
        let mut primary = parse::<Vec<Value>>(field())?.into_iter();
        let host: Option<String> = parse(primary.next().unwrap_or_default())?;
        let port = parse(primary.next().unwrap_or_default())?;
        Ok((slots, announced(from, &host.unwrap_or_default(), port)))
    };
    ranges.into_iter().map(owner).collect()
}

/// A node that does not know a host's name means its own.
pub(super) fn announced(by: &Address, host: &str, port: u16) -> Address {
    match (host, by) {
        ("" | "?", Address::Tcp(own, _)) => Address::Tcp(own.clone(), port),
        _ => Address::Tcp(host.to_owned(), port),
    }
}
