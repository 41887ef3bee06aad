//! Reads of many keys at once.

use std::time::Duration;

use etcd_client::{GetOptions, KeyValue, TxnOp};
use leasehold::adapter::{Values, View};
use leasehold::{Error, Name, Namespace, Query, Result};

use super::record::{Record, revision_of, value};
use super::requests::{MAX_OPERATIONS, MAX_VALUE_BYTES, Requests, admitted};
use crate::errors::Cause;
use crate::keys::{all_gets, get_range, suffix};

/// A reply to shared reads has room for this many values of the largest size.
const VALUES_THAT_FIT: usize = 4;

pub(super) async fn get_many(
    requests: &Requests,
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Values> {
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

async fn values(
    requests: &Requests,
    view: View<'_>,
    keys: &[&str],
    most: usize,
    timeout: Duration,
) -> Result<Values> {
    requests.check_layout(view.namespace(), false, timeout).await?;
    let record = Record::of(view);
    let head = TxnOp::get(record.key("head"), Some(GetOptions::new().with_keys_only()));
    let gets = keys
        .iter()
        .take(most)
        .map(|key| TxnOp::get(record.data(key), None))
        .chain([head])
        .collect();
    let txn = record.guarded(view.fence(), None, Vec::new(), gets);
    let request =
        requests.cluster.txn_within(txn, (VALUES_THAT_FIT + 1) * MAX_VALUE_BYTES, timeout);
    let response = admitted(view, requests.turns.run(timeout, request).await?)?;
    let found = all_gets(&response.map_err(|_| Error::unreadable("a mark in etcd"))?);
    let mut found = Vec::from_iter(found.into_iter().map(|mut found| found.pop()));
    let head = revision_of(&found.pop().flatten()).unsigned_abs();
    Ok(Values::new(found.into_iter().map(|found| found.map(value)).collect(), Some(head)))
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
