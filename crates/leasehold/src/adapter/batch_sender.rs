//! What an adapter tells a [`Batcher`](crate::adapter::Batcher) about its requests.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use crate::error::Result;
use crate::name::Name;

/// Sends many calls as one request.
pub trait BatchSender: Send + Sync + 'static {
    /// What one caller asks.
    type Call: Send + 'static;
    /// What one caller gets.
    type Reply: Send + 'static;

    /// The most calls in one request.
    const MAX_CALLS: usize;
    /// The most requests under way at once for each runtime, besides one from a caller that found none.
    const MAX_IN_FLIGHT: usize;
    /// Whether a lone call may be sent from its caller's future, which saves two task switches. The
    /// caller can stop polling that at any await, so a request must keep no lock at the server meanwhile.
    const MAY_SEND_INLINE: bool = false;
    /// Whether calls may share a request if one's timeout is over twice another's. The shortest counts.
    const MAY_MIX_TIMEOUTS: bool = true;

    /// Whether `call` may share a request with `batch`, which is not empty.
    fn fits(_batch: &[Self::Call], _call: &Self::Call) -> bool {
        true
    }

    /// A number for what `call` is about, such as [`subject_of`] its lock's name. Subjects take turns, so
    /// a crowd with one does not hold up the others. By default each call is a subject of its own.
    fn subject(_call: &Self::Call) -> Option<u64> {
        None
    }

    /// Whether `call` goes before all that are not urgent, as a release does before new work.
    fn is_urgent(_call: &Self::Call) -> bool {
        false
    }

    /// Sends one request and gives a reply for each call, in order. The outer error goes to all.
    fn send(
        &self,
        batch: Vec<Self::Call>,
        timeout: Duration,
    ) -> impl Future<Output = Result<Vec<Result<Self::Reply>>>> + Send;
}

/// The [subject](BatchSender::subject) of calls about `name`.
pub fn subject_of(name: &Name) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
}
