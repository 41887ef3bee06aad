//! The optional part of a backend's contract that lets it grant permits side by side.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;

use crate::error::Result;

/// A caller of a semaphore, from its arrival until it has given its permit back.
///
/// It holds the semaphore's name as a reader, with a label that tells its number of permits. So the
/// name's queue has all callers in order of arrival, and for N permits it is the turn of the first N.
/// Each of those then takes a [slot](crate::Name::slot), which is a plain lock. The slots alone limit
/// the holders, so a wrong slot in an answer costs only time.
#[async_trait]
pub trait Member: Send + Sync + 'static {
    /// Whether it is this member's turn. Core asks again if the slot that it was told of is taken.
    ///
    /// - **Atomic:** no, since those ahead can only leave. The answer may be one that the backend
    ///   has sent unasked.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes no lock, so after any error.
    async fn turn(&self, timeout: Duration) -> Result<Turn>;

    /// After [`Turn::Wait`], waits until it is worth asking again. Core may drop this at any await.
    async fn called(&self);

    /// Tells which slot it has taken, so that its release can pass that on. It makes no request.
    fn took(&self, _slot: u32) {}
}

/// Where a [`Member`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Turn {
    /// Fewer are ahead than there are permits, and all have its label. This slot is probably free.
    Come(Option<u32>),
    /// Too many are ahead, and all have its label.
    Wait {
        /// When to ask again because one of them may expire unannounced, if ever.
        recheck: Option<Duration>,
    },
    /// Its place tells nothing: one who is ahead has another label, or its entry is gone.
    Unknown,
}

impl Turn {
    /// [`Turn::Come`] with a slot that is not `taken`. It is a random one, since others whose turn
    /// has come choose among the same.
    pub fn among_free(permits: u32, taken: &HashSet<u32>) -> Self {
        let free = Vec::from_iter((0..permits).filter(|slot| !taken.contains(slot)));
        let at = crate::random::random::<u32>() as usize % free.len().max(1);
        Self::Come(free.get(at).copied())
    }
}
