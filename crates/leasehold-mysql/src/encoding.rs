//! Names, batches and lists as the procedures take them. `sql/` describes the forms.

use leasehold::{Batch, Fence, Mode, Name, Namespace, Owner, Token};
use sha2::{Digest, Sha256};

/// From a fence's text, so that `leasehold_enter` need not decode that.
pub(crate) fn id(namespace: &Namespace, name: &Name) -> [u8; 32] {
    let (token, owner) = (Token::MAX, Owner::random());
    let text = Fence::new(namespace.clone(), name.clone(), Mode::Writer, token, owner).to_string();
    Sha256::digest(text.splitn(5, ':').last().unwrap_or_default()).into()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    format!("x'{}'", faster_hex::hex_string(bytes))
}

pub(crate) fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(|text| format!("{:04}{text}", text.len())).collect()
}

pub(crate) fn batch(batch: &Batch) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(batch.value_bytes() + 256);
    let mut add = |kind: char, key: &str, number: u64, value: &[u8]| {
        bytes.extend(format!("{kind}{:04}{number:020}{key}", key.len()).as_bytes());
        bytes.extend(value);
    };
    for (key, version) in batch.conditions() {
        add(if version.is_some() { 'v' } else { 'a' }, key, version.map_or(0, |it| it.get()), &[]);
    }
    for (key, value) in batch.changes() {
        let bytes = value.unwrap_or_default();
        add(if value.is_some() { 'p' } else { 'd' }, key, bytes.len() as u64, bytes);
    }
    for (entry, is_added) in batch.agenda() {
        add(if is_added { '+' } else { '-' }, entry, 0, &[]);
    }
    bytes
}
