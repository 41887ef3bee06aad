//! The version of what a namespace keeps in etcd.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use leasehold::adapter::Layout;
use leasehold::{Error, Namespace, Result};
use tokio::sync::Mutex;

use crate::cluster::Cluster;
use crate::keys::gets;

const LAYOUT: Layout = Layout::new(1, 1);

/// Checks one namespace's layout, once.
pub(crate) struct LayoutCheck {
    key: String,
    passed: AtomicBool,
    checking: Mutex<()>,
}

impl LayoutCheck {
    pub(crate) fn new(namespace: &Namespace, part: &str) -> Self {
        let key = format!("{}layout/{part}", namespace.key_prefix());
        Self { key, passed: AtomicBool::new(false), checking: Mutex::new(()) }
    }

    /// A request that `writes` records the layout if it is the first to do so.
    pub(crate) async fn ensure(
        &self,
        cluster: &Cluster,
        writes: bool,
        limit: Duration,
    ) -> Result<()> {
        if self.passed.load(Ordering::Relaxed) {
            return Ok(());
        }
        // The request that waits for this check has not been sent.
        Box::pin(self.check(cluster, writes, limit)).await.map_err(Error::without_doubt)
    }

    async fn check(&self, cluster: &Cluster, writes: bool, limit: Duration) -> Result<()> {
        let _checking = self.checking.lock().await;
        if self.passed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let key = self.key.as_str();
        let mut stored = cluster.get(key, None, limit).await?;
        if stored.is_empty() && writes {
            let record = Txn::new()
                .when([Compare::version(key, CompareOp::Equal, 0)])
                .and_then([TxnOp::put(key, LAYOUT.to_string(), None), TxnOp::get(key, None)])
                .or_else([TxnOp::get(key, None)]);
            [stored] = gets(&cluster.txn(record, limit).await?)?;
        }
        if let Some(stored) = stored.first() {
            LAYOUT.accept(&String::from_utf8_lossy(stored.value()), key)?;
            self.passed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}
