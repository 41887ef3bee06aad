//! A ticket that a case drives by hand.

use std::sync::Arc;

use leasehold::Token;
use leasehold::adapter::{Attempt, Term, Ticket, retry};

use crate::support::TIMEOUT;

/// A ticket that nothing renews or cleans up. Left alone, it is a dead holder or waiter.
pub(crate) struct BareTicket(pub(super) Arc<dyn Ticket>);

impl BareTicket {
    async fn acquire(&self) -> Attempt {
        retry(TIMEOUT, |timeout| self.0.acquire(timeout)).await.unwrap()
    }

    pub(crate) async fn hold(&self) -> (Token, Term) {
        match self.acquire().await {
            Attempt::Held { token, term } => (token, term),
            other => panic!("expected to hold the lock, got {other:?}"),
        }
    }

    pub(crate) async fn queue(&self) -> Term {
        match self.acquire().await {
            Attempt::Queued { term, .. } => term,
            other => panic!("expected to wait, got {other:?}"),
        }
    }

    pub(crate) async fn renew(&self) -> Option<Term> {
        retry(TIMEOUT, |timeout| self.0.renew(timeout)).await.unwrap()
    }

    pub(crate) async fn release(&self) -> bool {
        self.0.release(TIMEOUT).await.unwrap()
    }
}
