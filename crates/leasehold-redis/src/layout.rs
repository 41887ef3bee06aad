//! The version of what a namespace keeps in Redis.

use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::{Layout, LayoutCheck};

use crate::connection::{Router, parse};

pub(crate) const LAYOUT: Layout = Layout::new(1, 1);

impl Router {
    /// A request that `writes` records the layout if it is the first to do so.
    pub(crate) async fn check_layout(
        &self,
        check: &LayoutCheck,
        writes: bool,
        timeout: Duration,
    ) -> Result<()> {
        let load = |key, ours: Layout| async move {
            let get = async || parse(self.command(key, redis::cmd("GET").arg(key), timeout).await?);
            match get().await? {
                None if writes => {
                    let mut record = redis::cmd("SET");
                    record.arg(key).arg(ours.to_string()).arg("NX");
                    let is_first: bool = parse(self.command(key, &record, timeout).await?)?;
                    if is_first { Ok(Some(ours.to_string())) } else { get().await }
                }
                stored => Ok(stored),
            }
        };
        check.ensure(load).await
    }
}
