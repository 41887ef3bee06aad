//! Values as SQL literals.
//!
//! Each request is one message of the simple protocol: PgBouncer cannot split it over two sessions,
//! and a client that freezes cannot leave it half done with rows locked. That protocol has no
//! parameters, so users' text goes as hexadecimal digits, which cannot end a literal. Large values
//! go ahead of their request, as an [`Upload`](crate::scratch::Upload).

use leasehold::{Fence, Name, Namespace, Owner};

pub(crate) fn bytes(value: &[u8]) -> String {
    format!("decode('{}', 'hex')", faster_hex::hex_string(value))
}

pub(crate) fn text(value: &str) -> String {
    // The subquery lets an index serve a comparison with it.
    format!("(SELECT {})", decoded(value))
}

fn decoded(value: &str) -> String {
    format!("convert_from({}, 'UTF8')", bytes(value.as_bytes()))
}

/// Its text is percent-encoded, and so holds no quote or backslash.
pub(crate) fn fence(fence: &Fence) -> String {
    format!("'{fence}'")
}

/// A `leasehold.fence` without a subquery, which CALL would not take.
pub(crate) fn parsed_fence(fence: &Fence) -> String {
    let (mode, token, owner) = (fence.mode().letter(), fence.token(), fence.owner());
    let [namespace, name] = [fence.namespace().as_str(), fence.name().as_str()].map(inline_text);
    format!("('{mode}', {token}, '{owner}', {namespace}, {name})::leasehold.fence")
}

/// Without a subquery. Most names hold nothing that could end a literal, and need no function either.
pub(crate) fn inline_text(value: &str) -> String {
    if is_plain(value) { format!("'{value}'") } else { decoded(value) }
}

fn is_plain(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._:".contains(&byte))
}

/// PostgreSQL has signed integers only.
pub(crate) fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(-1)
}

pub(crate) fn or_null<T>(value: Option<T>, literal: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "NULL".to_owned(), literal)
}

/// One literal for all of them, which PostgreSQL reads much faster than an expression for each.
pub(crate) fn texts<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let items =
        items.map(|item| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")));
    format!("{}::text[]", decoded(&format!("{{{}}}", joined(items))))
}

/// Like [`texts`], and quicker still if they are all plain.
pub(crate) fn names<'a>(items: impl Iterator<Item = &'a str> + Clone) -> String {
    if !items.clone().all(is_plain) {
        return texts(items);
    }
    format!("'{{{}}}'::text[]", joined(items.map(|item| format!("\"{item}\""))))
}

pub(crate) fn numbers(items: impl Iterator<Item = Option<u64>>) -> String {
    let items = items.map(|item| or_null(item, |number| signed(number).to_string()));
    format!("'{{{}}}'::bigint[]", joined(items))
}

/// Zero stands for none.
pub(crate) fn owners(items: impl Iterator<Item = Option<Owner>>) -> String {
    let items = items.map(|item| item.map_or_else(|| "0".repeat(32), |owner| owner.to_string()));
    format!("'{{{}}}'::uuid[]", joined(items))
}

pub(crate) fn byte_strings<'a>(items: impl Iterator<Item = Option<&'a [u8]>>) -> String {
    format!("ARRAY[{}]::bytea[]", joined(items.map(|item| or_null(item, bytes))))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

/// The condition for the rows of one name.
pub(crate) fn is_name(namespace: &Namespace, name: &Name) -> String {
    format!("namespace = {} AND name = {}", text(namespace.as_str()), text(name.as_str()))
}
