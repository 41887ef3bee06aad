//! Cluster hash slots, and tags that put a key in a chosen slot.

use std::sync::LazyLock;

use crc16::{State, XMODEM};

pub(crate) const SLOTS: u16 = 16384;

/// The slot of `key`: that of its first `{tag}` if it has one that is not empty.
pub(crate) fn slot_of(key: &[u8]) -> u16 {
    let tag = || {
        let rest = key.get(key.iter().position(|byte| *byte == b'{')? + 1..)?;
        rest.get(..rest.iter().position(|byte| *byte == b'}')?).filter(|tag| !tag.is_empty())
    };
    State::<XMODEM>::calculate(tag().unwrap_or(key)) % SLOTS
}

/// `{XXXX}` for `slot`. Part of the stored layout: the first four letters from `@` to `O` that hash there.
pub(crate) fn tag(slot: u16) -> &'static str {
    static TAGS: LazyLock<Vec<[u8; 6]>> = LazyLock::new(|| {
        let mut tags = vec![[0; 6]; usize::from(SLOTS)];
        for number in (0..=u16::MAX).rev() {
            let [high, low] = number.to_be_bytes();
            let [a, b, c, d] =
                [b'@' | high >> 4, b'@' | high & 15, b'@' | low >> 4, b'@' | low & 15];
            let slot = State::<XMODEM>::calculate(&[a, b, c, d]) % SLOTS;
            if let Some(tag) = tags.get_mut(usize::from(slot)) {
                *tag = [b'{', a, b, c, d, b'}'];
            }
        }
        tags
    });
    TAGS.get(usize::from(slot)).and_then(|tag| str::from_utf8(tag).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_a_tag() {
        for slot in 0..SLOTS {
            assert_eq!(slot_of(format!("prefix/{}na{{m}}e", tag(slot)).as_bytes()), slot);
        }
    }

    #[test]
    fn slots_are_those_that_cluster_keyslot_gives() {
        assert_eq!(slot_of(b"123456789"), 0x31c3);
        assert_eq!(slot_of(b"a{123456789}b{c}"), 0x31c3);
        assert_ne!(slot_of(b"a{}{123456789}"), 0x31c3);
    }
}
