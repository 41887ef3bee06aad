//! The version of what a namespace keeps in etcd.

use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use leasehold::Result;
use leasehold::adapter::{Layout, LayoutCheck};

use crate::cluster::Cluster;
use crate::keys::gets;

pub(crate) const LAYOUT: Layout = Layout::new(1, 1);

impl Cluster {
    /// A request that `writes` records the layout if it is the first to do so.
    pub(crate) async fn check_layout(
        &self,
        check: &LayoutCheck,
        writes: bool,
        timeout: Duration,
    ) -> Result<()> {
        let load = |key, ours: Layout| async move {
            let mut stored = self.get(key, None, timeout).await?;
            if stored.is_empty() && writes {
                let record = Txn::new()
                    .when([Compare::version(key, CompareOp::Equal, 0)])
                    .and_then([TxnOp::put(key, ours.to_string(), None), TxnOp::get(key, None)])
                    .or_else([TxnOp::get(key, None)]);
                [stored] = gets(&self.txn(record, timeout).await?)?;
            }
            Ok(stored.first().map(|stored| String::from_utf8_lossy(stored.value()).into_owned()))
        };
        check.ensure(load).await
    }
}
