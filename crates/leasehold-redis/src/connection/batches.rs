//! What holds for every script that carries the calls of many.

use futures_util::future::join_all;
use leasehold::{Error, ErrorKind, Result};

use super::router::Router;

impl Router {
    /// Sends `calls` together, and each alone if that is refused. Redis checks all keys before a script
    /// starts, for the account and for their slots, and one name must not fail the others.
    pub(crate) async fn together_or_alone<'a, C, R, F>(
        &self,
        calls: &'a [C],
        send: impl Fn(&'a [C]) -> F,
    ) -> Result<Vec<Result<R>>>
    where
        F: Future<Output = Result<Vec<Result<R>>>>,
    {
        let had_slots = self.has_slots();
        let may_pass_alone = |error: &Error| match error.kind() {
            ErrorKind::Denied => calls.len() > 1,
            ErrorKind::Invalid => self.has_slots() && (calls.len() > 1 || !had_slots),
            _ => false,
        };
        match send(calls).await {
            Err(error) if may_pass_alone(&error) => {
                let replies = Box::pin(join_all(Vec::from_iter(calls.chunks(1).map(send)))).await;
                let own = |reply: Result<_>| reply.unwrap_or_else(|error| vec![Err(error)]);
                Ok(replies.into_iter().flat_map(own).collect())
            }
            replies => replies,
        }
    }
}
