//! Tells from a past delete whether etcd has been restored from a snapshot since.

use std::time::Duration;

use etcd_client::{GetOptions, KeyValue, Txn, TxnOp};
use leasehold::{ErrorKind, Result};

use crate::cluster::Cluster;
use crate::errors::Cause;
use crate::keys::gets;

/// A delete that etcd confirmed.
#[derive(Clone)]
pub(super) struct Deletion {
    pub(super) key: String,
    pub(super) value: String,
    pub(super) revision: i64,
}

impl Deletion {
    /// Whether a restore has taken it out of etcd's history. The revision alone cannot tell, since
    /// other clients may have raised it again.
    pub(super) async fn was_undone(&self, cluster: &Cluster, timeout: Duration) -> Result<bool> {
        let at = |revision| {
            TxnOp::get(self.key.as_str(), Some(GetOptions::new().with_revision(revision)))
        };
        let is_ours =
            |found: Vec<KeyValue>| found.iter().any(|found| found.value() == self.value.as_bytes());
        match cluster
            .txn(Txn::new().and_then([at(self.revision - 1), at(self.revision)]), timeout)
            .await
        {
            Ok(response) => Ok(gets(&response)?.map(is_ours) != [true, false]),
            Err(error) if error.kind() == ErrorKind::Invalid => {
                Ok(Cause::of(&error) == Some(Cause::FutureRevision))
            }
            Err(error) => Err(error),
        }
    }
}
