//! Key names, ranges and the parts of a txn's reply.

use etcd_client::{GetOptions, KeyValue, TxnOp, TxnOpResponse, TxnResponse};
use leasehold::adapter::KeyRange;
use leasehold::{Error, Result};

/// Makes `text` one segment of a key, so that `a/b` does not lie under `a`.
pub(crate) fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('/', "%2F")
}

pub(crate) fn unescape(segment: &str) -> String {
    segment.replace("%2F", "/").replace("%25", "%")
}

/// Reads the keys that are `prefix` and then something in `range`.
pub(crate) fn get_range(prefix: &str, range: &KeyRange, options: GetOptions) -> TxnOp {
    // No UTF-8 text holds the byte 255.
    let end = [prefix.as_bytes(), range.end.as_ref().map_or(&[u8::MAX], String::as_bytes)].concat();
    let options = options.with_range(end).with_limit(range.limit.try_into().unwrap_or(i64::MAX));
    let start = [prefix, &range.start].concat();
    TxnOp::get(if start.is_empty() { "\0".to_owned() } else { start }, Some(options))
}

/// What follows `prefix` in the key.
pub(crate) fn suffix<'a>(found: &'a KeyValue, prefix: &str) -> Result<&'a str> {
    let suffix = str::from_utf8(found.key()).ok().and_then(|key| key.strip_prefix(prefix));
    suffix.ok_or_else(|| unreadable(found))
}

pub(crate) fn unreadable(found: &KeyValue) -> Error {
    Error::unreadable(format!(
        "the etcd key {}",
        leasehold::adapter::quoted(&String::from_utf8_lossy(found.key()))
    ))
}

/// The number that a key holds, or 0 if there is no key.
pub(crate) fn number(found: Option<&KeyValue>) -> Result<u64> {
    let Some(found) = found else { return Ok(0) };
    found.value_str().ok().and_then(|text| text.parse().ok()).ok_or_else(|| unreadable(found))
}

pub(crate) fn revision(response: &TxnResponse) -> i64 {
    response.header().map_or(0, |header| header.revision())
}

/// What each get in a txn found.
pub(crate) fn all_gets(response: &TxnResponse) -> Vec<Vec<KeyValue>> {
    let gets = response.op_responses().into_iter().filter_map(|response| match response {
        TxnOpResponse::Get(mut get) => Some(get.take_kvs()),
        _ => None,
    });
    gets.collect()
}

/// [`all_gets`] for a txn that has `N` of them.
pub(crate) fn gets<const N: usize>(response: &TxnResponse) -> Result<[Vec<KeyValue>; N]> {
    all_gets(response).try_into().map_err(|_| Error::unreadable("a reply from etcd"))
}
