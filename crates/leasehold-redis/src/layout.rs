//! The version of what a namespace keeps in Redis.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Namespace, Result};
use tokio::sync::Mutex;

use crate::connection::{Router, parse};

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
        router: &Router,
        writes: bool,
        limit: Duration,
    ) -> Result<()> {
        if self.passed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let checked = Box::pin(self.check(router, writes, limit)).await;
        // The request that waits for this check has not been sent.
        checked.map_err(leasehold::Error::without_doubt)
    }

    async fn check(&self, router: &Router, writes: bool, limit: Duration) -> Result<()> {
        let _checking = self.checking.lock().await;
        while !self.passed.load(Ordering::Relaxed) {
            let stored = router.command(&self.key, redis::cmd("GET").arg(&self.key), limit).await?;
            let passed = match parse::<Option<String>>(stored)? {
                Some(stored) => LAYOUT.accept(&stored, &self.key).map(|()| true)?,
                None if writes => {
                    let mut record = redis::cmd("SET");
                    record.arg(&self.key).arg(LAYOUT.to_string()).arg("NX");
                    parse(router.command(&self.key, &record, limit).await?)?
                }
                None => break,
            };
            self.passed.store(passed, Ordering::Relaxed);
        }
        Ok(())
    }
}
