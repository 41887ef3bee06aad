//! Writing ahead of a lock's holder and of all its waiters.
//!
//! Revoking the holder first would hand the lock to a waiter. So the overtaker joins the queue at the
//! back, and claims the token of that place without waiting for its turn. The claim shuts out all who
//! are ahead, and the place keeps later ones waiting. A refused waiter queues again, behind it.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::time::sleep_until;

use super::claim::MAX_CLAIMS;
use super::handle::Fenced;
use crate::contract::backend::{Attempt, Request};
use crate::contract::store::Store;
use crate::error::{ErrorKind, Result};
use crate::fence::{Fence, Mode, Owner, Token};
use crate::lease::acquire::busy;
use crate::lease::entry::Entry;
use crate::lock::locks::Locks;
use crate::name::Name;

impl Locks {
    /// Runs `work` under a claim of `name`, and then revokes the lock's holders. If the store refuses
    /// `work`, it runs again under a new claim. Two overtakers of one name would shut each other out,
    /// so callers take turns.
    pub(crate) async fn overtake<S: Store + Clone, T, F: Future<Output = Result<T>>>(
        &self,
        name: &Name,
        label: &str,
        store: &S,
        work: impl Fn(Fenced<S>) -> F,
    ) -> Result<T> {
        let client = self.client();
        let request = Request::new(client.keyspace.clone(), name.clone(), client.ttl);
        let ticket = client.backend.ticket(Request { label: label.into(), ..request });
        let lock = (name.clone(), Mode::Writer);
        let mut entry = Entry::new(
            Arc::clone(client),
            Handle::current(),
            Arc::clone(&ticket),
            lock,
            client.ttl,
        );
        let attempt = entry.acquire().await?;
        let token = match (attempt, ticket.queued_token()) {
            (Attempt::Held { token, .. }, _) | (Attempt::Queued { .. }, Some(token)) => token,
            (Attempt::Queued { .. }, None) => {
                Token::new(self.holder_tokens(name).await?.max().map_or(0, Token::get) + 1)?
            }
            (Attempt::Busy, _) => return Err(busy(name)),
        };
        let overtake = async {
            let (output, claimed) = self.claim_and_run(name, token, store, work).await?;
            self.revoke_below(name, claimed).await.map(|()| output).map_err(|error| {
                let kind = error.kind();
                error.recast(
                    kind,
                    "the change is stored, but the old holder may still have its lease",
                )
            })
        };
        let output = tokio::select! {
            biased;
            output = overtake => output,
            never = keep_place(&mut entry, attempt) => match never {},
        };
        // Before returning, so that the caller's next try does not meet this entry.
        if let Some(leaving) = entry.release_in_background() {
            let _ = tokio::time::timeout(client.timeout, leaving).await;
        }
        output
    }

    /// Also gives the token that passed.
    async fn claim_and_run<S: Store + Clone, T, F: Future<Output = Result<T>>>(
        &self,
        name: &Name,
        granted: Token,
        store: &S,
        work: impl Fn(Fenced<S>) -> F,
    ) -> Result<(T, Token)> {
        let (mut claims, mut token) = (1, granted);
        loop {
            let namespace = self.namespace().clone();
            let fence = Fence::new(namespace, name.clone(), Mode::Writer, token, Owner::random());
            let data = Fenced::attach(store.clone(), fence).with_timeout(self.timeout());
            let error = match async { work(data.claim().await?).await }.await {
                Ok(output) => return Ok((output, token)),
                Err(error) => error,
            };
            let may_retry = error.kind() == ErrorKind::Fenced && claims < MAX_CLAIMS;
            let Some(to_beat) = error.token_to_beat().filter(|_| may_retry) else {
                return Err(error);
            };
            self.client().catch_up(name, to_beat, granted).await?;
            (claims, token) = (claims + 1, Token::new(to_beat.get() + 1)?);
        }
    }

    async fn holder_tokens(&self, name: &Name) -> Result<impl Iterator<Item = Token> + use<>> {
        let holders = self.holders(name).await?.map(|lock| lock.holders);
        Ok(holders.unwrap_or_default().into_iter().filter_map(|holder| holder.token))
    }

    async fn revoke_below(&self, name: &Name, claimed: Token) -> Result<()> {
        for token in self.holder_tokens(name).await? {
            if token < claimed {
                self.revoke(name.as_str(), token).await?;
            }
        }
        Ok(())
    }
}

/// Gives up quietly after an error: the store, not the place, makes the work safe.
async fn keep_place(entry: &mut Entry, first: Attempt) -> Infallible {
    let mut attempt = Ok(first);
    while let Ok(Attempt::Held { term, .. } | Attempt::Queued { term, .. }) = attempt {
        sleep_until(term.renew_at()).await;
        attempt = entry.acquire().await;
    }
    std::future::pending().await
}
