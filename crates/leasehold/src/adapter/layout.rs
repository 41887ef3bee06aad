//! Versions of stored layouts, so that rolling upgrades work and an incompatible one is refused.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use tokio::sync::Mutex;

use crate::contract::usage::Usage;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::name::Namespace;

/// The version of a stored layout, and the oldest version that can still use it.
/// As text: the two numbers with a space between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    version: u32,
    oldest: u32,
}

impl Layout {
    /// The layout that an adapter writes.
    pub const fn new(version: u32, oldest: u32) -> Self {
        Self { version, oldest }
    }

    /// Checks that an adapter with this layout can use the one whose text was found in `place`.
    ///
    /// # Errors
    /// `Incompatible` if the stored layout needs a newer adapter or cannot be read.
    pub fn accept(self, stored: &str, place: &str) -> Result<()> {
        let mut numbers = stored.split(' ').map(str::parse::<u32>);
        let (Some(Ok(version)), Some(Ok(oldest))) = (numbers.next(), numbers.next()) else {
            return Err(Error::unreadable(format!(
                "the layout version {} in {place}",
                quoted(stored)
            )));
        };
        if oldest <= self.version {
            return Ok(());
        }
        let message = format!(
            "{place} has layout {version}, which needs layout {oldest} or later, \
             but this program knows layout {}: upgrade leasehold",
            self.version
        );
        Err(Error::new(ErrorKind::Incompatible, message))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.version, self.oldest)
    }
}

/// Checks the layout that a key-value server has under one key, until it has passed once.
#[derive(Debug)]
pub struct LayoutCheck {
    layout: Layout,
    key: String,
    passed: AtomicBool,
    checking: Mutex<()>,
}

impl LayoutCheck {
    /// A check of `NAMESPACE/layout/PART`, for an adapter that has `layout`.
    pub fn new(layout: Layout, namespace: &Namespace, part: &str) -> Self {
        let key = format!("{}layout/{part}", namespace.key_prefix());
        Self { layout, key, passed: AtomicBool::new(false), checking: Mutex::new(()) }
    }

    /// After [`LayoutCheck::ensure`]: whether a layout was found, as the first write records one.
    pub fn usage(&self) -> Usage {
        if self.passed.load(Ordering::Relaxed) { Usage::Used } else { Usage::Unused }
    }

    /// Calls `load` with the key and the adapter's layout, unless the check has passed. It gives the
    /// stored text, and first stores that layout if there is none and the adapter is about to write.
    ///
    /// # Errors
    /// Those of [`Layout::accept`] and of `load`, which are never `Indeterminate`: the request that
    /// waits for this check has not been sent.
    pub async fn ensure<'a, F>(
        &'a self,
        load: impl FnOnce(&'a str, Layout) -> F + Send,
    ) -> Result<()>
    where
        F: Future<Output = Result<Option<String>>> + Send,
    {
        if self.passed.load(Ordering::Relaxed) {
            return Ok(());
        }
        // Boxed, so that the future of every later request is not as large as this one's.
        async {
            let _checking = self.checking.lock().await;
            if !self.passed.load(Ordering::Relaxed)
                && let Some(stored) =
                    load(&self.key, self.layout).await.map_err(Error::without_doubt)?
            {
                self.layout.accept(&stored, &self.key)?;
                self.passed.store(true, Ordering::Relaxed);
            }
            Ok(())
        }
        .boxed()
        .await
    }
}
