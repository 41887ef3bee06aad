//! Reads of many keys at once.

use std::time::Duration;

use etcd_client::{GetOptions, KeyValue, TxnOp};
use leasehold::adapter::{Values, View};
use leasehold::{Error, Name, Namespace, Query, Result};

use super::record::{Record, read_mark, revision_of, value};
use super::requests::{MAX_OPERATIONS, MAX_READ_BYTES, Requests, VALUES_THAT_FIT, admitted};
use crate::batch::together_or_alone;
use crate::errors::Cause;
use crate::keys::{all_gets, get_range, suffix};

pub(super) async fn get_many(
    requests: &Requests,
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Values> {
    requests.check_layout(view.namespace(), false, timeout).await?;
    if keys.len() <= VALUES_THAT_FIT
        && let Some(values) = shared(requests, view, keys, timeout).await?
    {
        return Ok(values);
    }
    match values(requests, view, keys, MAX_OPERATIONS, timeout).await {
        // etcd cannot stop a txn at a number of bytes.
        Err(error)
            if Cause::of(&error) == Some(Cause::ReplyTooLarge) && keys.len() > VALUES_THAT_FIT =>
        {
            values(requests, view, keys, VALUES_THAT_FIT, timeout).await
        }
        values => values,
    }
    .map_err(Error::without_doubt)
}

/// Reads the mark at the same revision, in a txn with other names' reads. `None` unless the fence passes.
async fn shared(
    requests: &Requests,
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Option<Values>> {
    let record = Record::of(view);
    let mark = || ["writer", "reader"].map(|kind| TxnOp::get(record.key(kind), None));
    let all = || values_and_head(&record, keys).chain(mark()).collect();
    let found = together_or_alone(&requests.reads, all, timeout).await;
    let found = found.map_err(Error::without_doubt)?.gets.into_iter();
    let mut found = Vec::from_iter(found.map(|mut get| get.take_kvs().pop()));
    let mark = found.pop().flatten().zip(found.pop().flatten());
    let mark = mark.and_then(|(reader, writer)| read_mark(&writer, &reader).ok());
    let passes = view.fence().is_none_or(|fence| mark.is_some_and(|it| it.admit(fence).is_ok()));
    Ok(passes.then(|| into_values(found)))
}

async fn values(
    requests: &Requests,
    view: View<'_>,
    keys: &[&str],
    most: usize,
    timeout: Duration,
) -> Result<Values> {
    let record = Record::of(view);
    let gets = values_and_head(&record, keys.get(..most).unwrap_or(keys)).collect();
    let txn = record.guarded(view.fence(), None, Vec::new(), gets);
    let response =
        admitted(view, requests.cluster.txn_within(txn, MAX_READ_BYTES, timeout).await?)?;
    let found = all_gets(&response.map_err(|_| Error::unreadable("a mark in etcd"))?);
    Ok(into_values(found.into_iter().map(|mut found| found.pop()).collect()))
}

fn values_and_head(record: &Record<'_>, keys: &[&str]) -> impl Iterator<Item = TxnOp> {
    let head = TxnOp::get(record.key("head"), Some(GetOptions::new().with_keys_only()));
    keys.iter().map(|key| TxnOp::get(record.data(key), None)).chain([head])
}

/// From what [`values_and_head`] has found.
fn into_values(mut found: Vec<Option<KeyValue>>) -> Values {
    let head = revision_of(&found.pop().flatten()).unsigned_abs();
    Values::new(found.into_iter().map(|found| found.map(value)).collect(), Some(head))
}

/// The names that follow `prefix` in one page of keys, each with its key.
pub(super) async fn named_keys(
    requests: &Requests,
    namespace: &Namespace,
    prefix: &str,
    query: &Query,
    timeout: Duration,
) -> Result<Vec<(Name, KeyValue)>> {
    requests.check_layout(namespace, false, timeout).await?;
    let found = requests
        .cluster
        .read(get_range(prefix, &query.range(), GetOptions::new()), timeout)
        .await?;
    found
        .into_iter()
        .map(|found| Ok((Name::from_stored(suffix(&found, prefix)?)?, found)))
        .collect()
}
