//! The agenda, with an empty key for each entry, and the watches that bring news of tasks.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Compare, CompareOp, GetOptions, Txn, TxnOp, TxnResponse};
use futures_util::{StreamExt, stream};
use leasehold::adapter::{AgendaEntry, KeyRange, Move, News, Subscription};
use leasehold::{Batch, Namespace, Result};

use super::record::index_prefix;
use crate::batch::{nested, unreadable};
use crate::cluster::Cluster;
use crate::keys::{get_range, suffix};
use crate::watch_stream::WatchStream;

/// In the place of a state, which never has a control character. So the index's permission covers it.
const STATE: &str = "\u{1f}agenda";

pub(super) struct Agenda(String);

impl Agenda {
    pub(super) fn of(namespace: &Namespace) -> Self {
        Self(index_prefix(&namespace.key_prefix(), STATE))
    }

    fn key(&self, entry: &str) -> String {
        [&self.0, entry].concat()
    }

    pub(super) fn changes<'a>(&'a self, batch: &'a Batch) -> impl Iterator<Item = TxnOp> + 'a {
        batch.agenda().map(|(entry, is_added)| match is_added {
            true => TxnOp::put(self.key(entry), "", None),
            false => TxnOp::delete(self.key(entry), None),
        })
    }

    pub(super) async fn list(
        &self,
        cluster: &Cluster,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let get = get_range(&self.0, range, GetOptions::new().with_keys_only());
        let found = cluster.read(get, timeout).await?;
        found.iter().map(|found| suffix(found, &self.0).map(str::to_owned)).collect()
    }

    pub(super) async fn reschedule(
        &self,
        cluster: &Cluster,
        moves: &[Move],
        timeout: Duration,
    ) -> Result<Vec<bool>> {
        let txns = moves.iter().map(|Move { from, to, .. }| {
            let [from, to] = [from, to].map(|entry| entry.as_deref().map(|entry| self.key(entry)));
            let is_there = from.clone().map(|key| Compare::version(key, CompareOp::Greater, 0));
            let remove = from.map(|key| TxnOp::delete(key, None));
            let then = remove.into_iter().chain(to.map(|key| TxnOp::put(key, "", None)));
            TxnOp::txn(Txn::new().when(Vec::from_iter(is_there)).and_then(Vec::from_iter(then)))
        });
        let txn = Txn::new().and_then(Vec::from_iter(txns));
        let replies = nested(cluster.txn(txn, timeout).await?)?;
        let made = Vec::from_iter(replies.iter().map(TxnResponse::succeeded));
        if made.len() == moves.len() { Ok(made) } else { Err(unreadable()) }
    }
}

pub(super) async fn subscribe(
    watches: Arc<WatchStream>,
    namespace: Namespace,
    news: News,
) -> Result<Subscription> {
    let (prefix, start) = match news {
        News::Due => (Agenda::of(&namespace).0, AgendaEntry::READY),
        _ => (namespace.key_prefix() + "state/", ""),
    };
    let watch = watches.watch_puts(&[&prefix, start].concat()).await?;
    let names = watch.into_stream().flat_map(move |response| {
        let rests = response.events().iter().filter_map(|event| suffix(event.kv()?, &prefix).ok());
        stream::iter(Vec::from_iter(rests.filter_map(|rest| match news {
            News::Due => Some(AgendaEntry::parse(rest)?.name.as_str().to_owned()),
            _ => Some(rest.to_owned()),
        })))
    });
    Ok(names.boxed())
}
