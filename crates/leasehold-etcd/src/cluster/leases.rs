//! Requests about etcd's leases.

use std::time::Duration;

use etcd_client::Client;
use leasehold::{Error, Result};

use super::Cluster;

impl Cluster {
    /// Gives the new lease's id and the TTL that was granted.
    pub(crate) async fn grant(&self, seconds: i64, timeout: Duration) -> Result<(i64, Duration)> {
        let grant = |client: &Client| {
            let mut leases = client.lease_client();
            async move { leases.grant(seconds, None).await }
        };
        // A lease whose reply is lost carries no key, and expires.
        let (granted, _) = self.call(timeout, grant).await.map_err(Error::without_doubt)?;
        let ttl = u64::try_from(granted.ttl()).ok().filter(|ttl| *ttl > 0 && granted.id() != 0);
        let ttl = ttl.ok_or_else(|| Error::unreadable("a lease from etcd"))?;
        Ok((granted.id(), Duration::from_secs(ttl)))
    }

    pub(crate) async fn keep_alive(&self, lease: i64, timeout: Duration) -> Result<()> {
        // Opening the stream sends one keepalive and reads its reply.
        let keep_alive = |client: &Client| {
            let mut leases = client.lease_client();
            async move { leases.keep_alive(lease).await }
        };
        self.call(timeout, keep_alive).await.map(drop)
    }

    /// In whole seconds, rounded down.
    pub(crate) async fn time_to_live(&self, lease: i64, timeout: Duration) -> Result<Duration> {
        let ask = |client: &Client| {
            let mut leases = client.lease_client();
            async move { leases.time_to_live(lease, None).await }
        };
        let (answer, _) = self.call(timeout, ask).await?;
        Ok(Duration::from_secs(answer.ttl().try_into().unwrap_or(0)))
    }
}
