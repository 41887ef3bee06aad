//! Applies the operations of many tickets in one transaction, by the rules of `Queue`.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Queue, Request, Standing, Term, subject_of};
use leasehold::{Error, Result, Token};
use tokio::time::Instant;

use super::presence::Presence;
use super::queues::{Change, Queues};
use super::rows::Rows;

pub(super) enum Op {
    Acquire,
    Renew,
    Release,
}

pub(super) enum Outcome {
    Holds(Token, Term),
    Waits(Token, Term),
    /// Of a renewal.
    HoldsAndIsAskedToStop(Term),
    Released,
    NoEntry,
}

impl Outcome {
    pub(super) fn term(&self) -> Option<Term> {
        match *self {
            Self::Holds(_, term) | Self::Waits(_, term) | Self::HoldsAndIsAskedToStop(term) => {
                Some(term)
            }
            Self::Released | Self::NoEntry => None,
        }
    }
}

pub(super) struct Ops(pub(super) Arc<Queues>);

impl BatchSender for Ops {
    type Call = (Op, Arc<Request>);
    type Reply = (Outcome, Arc<Presence>);

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 1;

    fn subject((_, request): &Self::Call) -> Option<u64> {
        Some(subject_of(&request.name))
    }

    fn is_urgent((op, _): &Self::Call) -> bool {
        !matches!(op, Op::Acquire)
    }

    async fn send(
        &self,
        batch: Vec<Self::Call>,
        timeout: Duration,
    ) -> Result<Vec<Result<Self::Reply>>> {
        let before_begin = Instant::now();
        let mut change = self.0.begin(timeout).await?;
        let mut outcomes = Vec::with_capacity(batch.len());
        for (op, request) in batch {
            let term = Term::new(before_begin, request.ttl);
            outcomes.push(apply(&mut change, op, &request, term).await?);
        }
        let presence = Arc::clone(&change.presence);
        let gives_term = |outcome| Outcome::term(outcome).is_some();
        change.commit(outcomes.iter().flatten().any(gives_term)).await?;
        let reply = |outcome: Result<_>| outcome.map(|outcome| (outcome, Arc::clone(&presence)));
        Ok(outcomes.into_iter().map(reply).collect())
    }
}

/// The outer error is the transaction's. The inner one is this op's alone, and has changed nothing.
async fn apply(
    change: &mut Change,
    op: Op,
    request: &Request,
    term: Term,
) -> Result<Result<Outcome>> {
    let (Change { transaction, reading, last_token, .. }, owner) = (change, request.owner);
    let mut rows = Rows::of(transaction, request.keyspace.lock_prefix(), &request.name);
    let loaded = match op {
        Op::Acquire => rows.load_deciding(owner).await?,
        Op::Renew | Op::Release => rows.load_own(owner).await?,
    };
    let highest_token = loaded.highest_token();
    let is_asked_to_stop = matches!(op, Op::Renew) && loaded.is_asked_to_stop();
    let mut queue = match loaded.queue() {
        Ok(queue) => queue,
        Err(damage) => return Ok(Err(damage)),
    };
    // The queue is in token order, so a counter that has fallen behind would put a newcomer first.
    if let Ok(last_token) = last_token {
        *last_token = highest_token.max(*last_token);
    }
    let stored_token = queue.entry(owner).map(|entry| entry.token);
    let outcome = decide(&mut queue, op, request, last_token, reading.now, term);
    match (&outcome, queue.entry(owner), stored_token) {
        (Ok(outcome), Some(entry), _) => {
            rows.save(entry, matches!(outcome, Outcome::Waits(..))).await?
        }
        (Ok(_), None, Some(token)) => rows.delete(token).await?,
        _ => {}
    }
    Ok(outcome.map(|outcome| match outcome {
        Outcome::Holds(_, term) if is_asked_to_stop => Outcome::HoldsAndIsAskedToStop(term),
        outcome => outcome,
    }))
}

fn decide(
    queue: &mut Queue<Duration>,
    op: Op,
    request: &Request,
    last_token: &mut Result<u64>,
    now: Duration,
    term: Term,
) -> Result<Outcome> {
    Ok(match op {
        Op::Acquire => {
            let last_token = last_token.as_mut().map_err(|error| error.clone())?;
            let used_up = |_| Error::unreadable("the last token in leasehold_generation");
            match queue.acquire(request, last_token, now).map_err(used_up)? {
                Standing::Holds(token) => Outcome::Holds(token, term),
                Standing::Waits(token) => Outcome::Waits(token, term),
                _ => Outcome::NoEntry,
            }
        }
        Op::Renew => {
            let renewed = queue.renew(request.owner, request.ttl, now);
            renewed.map_or(Outcome::NoEntry, |token| Outcome::Holds(token, term))
        }
        Op::Release if queue.release(request.owner, now) => Outcome::Released,
        Op::Release => Outcome::NoEntry,
    })
}
