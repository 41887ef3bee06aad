//! Applies the operations of many tickets in one transaction, by the rules of `Queue`.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, Queue, Request, Standing, Term};
use leasehold::{Error, Result, Token};
use sqlx::query;
use tokio::time::Instant;

use super::queues::{Change, Queues};
use super::rows::Rows;
use crate::database::{commit, failure, signed};

pub(super) enum Op {
    Acquire,
    Renew,
    Release,
}

pub(super) enum Outcome {
    Holds(Token, Term),
    Waits(Token, Term),
    Released,
    NoEntry,
}

pub(super) struct Ops(pub(super) Arc<Queues>);

impl BatchSender for Ops {
    type Call = (Op, Arc<Request>);
    type Reply = Outcome;

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 1;

    async fn send(
        &self,
        batch: Vec<Self::Call>,
        timeout: Duration,
    ) -> Result<Vec<Result<Outcome>>> {
        let before_begin = Instant::now();
        let mut change = self.0.begin(timeout).await?;
        let stored_token = change.last_token.clone().ok();
        let mut outcomes = Vec::with_capacity(batch.len());
        for (op, request) in batch {
            let term = Term::new(before_begin, request.ttl);
            outcomes.push(apply(&mut change, op, &request, term).await?);
        }
        if let Some(raised) = change.last_token.ok().filter(|last| Some(*last) != stored_token) {
            let save = query("UPDATE leasehold_generation SET last_token = ?").bind(signed(raised));
            save.execute(&mut *change.transaction).await.map_err(failure)?;
        }
        commit(change.transaction).await.map(|()| outcomes)
    }
}

/// The outer error is the transaction's. The inner one is this op's alone, and has changed nothing.
async fn apply(
    change: &mut Change,
    op: Op,
    request: &Request,
    term: Term,
) -> Result<Result<Outcome>> {
    let (Change { transaction, now, last_token }, owner) = (change, request.owner);
    let mut rows = Rows::of(transaction, request.keyspace.lock_prefix(), &request.name);
    let loaded = match op {
        Op::Acquire => rows.load_deciding(owner).await?,
        Op::Renew | Op::Release => rows.load_own(owner).await?,
    };
    let mut queue = match loaded.queue() {
        Ok(queue) => queue,
        Err(damage) => return Ok(Err(damage)),
    };
    let stored_token = queue.entry(owner).map(|entry| entry.token);
    let outcome = decide(&mut queue, op, request, last_token, *now, term);
    match (&outcome, queue.entry(owner), stored_token) {
        (Ok(outcome), Some(entry), _) => {
            rows.save(entry, matches!(outcome, Outcome::Waits(..))).await?
        }
        (Ok(_), None, Some(token)) => rows.delete(token).await?,
        _ => {}
    }
    Ok(outcome)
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
