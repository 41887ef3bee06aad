//! The check and the change are one atomic step.

use futures_util::future::join_all;
use leasehold::{ErrorKind, Fence};
use tokio::sync::oneshot;

use super::{Handle, Setup};
use crate::support::{fails_with, soon};

/// Counts up until the store refuses, and gives the last number that it acknowledged.
async fn write_until_refused(handle: Handle, started: oneshot::Sender<()>) -> u64 {
    let mut acknowledged = 0;
    handle.put("count", "0").await.unwrap();
    started.send(()).unwrap();
    loop {
        match handle.put("count", (acknowledged + 1).to_string()).await {
            Ok(_) => acknowledged += 1,
            refused => {
                fails_with(ErrorKind::Fenced, refused);
                return acknowledged;
            }
        }
    }
}

pub async fn no_write_lands_after_the_next_claim(setup: Setup) {
    let mut holder = setup.claimed("job", 1).await;
    for number in 2..22 {
        let (started, writing) = oneshot::channel();
        let stale = tokio::spawn(write_until_refused(holder, started));
        writing.await.unwrap();

        holder = setup.claimed("job", number).await;
        let first_read = holder.get("count").await.unwrap().unwrap();
        let acknowledged = soon("the old holder is refused", stale).await.unwrap().to_string();
        assert_eq!(first_read, acknowledged.as_bytes());
        assert_eq!(setup.text("job", "count").await.unwrap(), acknowledged);
    }
}

/// A holder that adds its letter to a list, one operation at a time, until it is refused.
struct Adder {
    handle: Handle,
    letter: u8,
    list: Vec<u8>,
    refused: bool,
}

#[derive(Clone, Copy)]
enum Op {
    Claim,
    Read,
    Check,
    Write,
}

impl Adder {
    async fn take(&mut self, ops: &[Op]) {
        for op in ops {
            let outcome = match op {
                _ if self.refused => return,
                Op::Claim => self.handle.clone().claim().await.map(drop),
                Op::Read => self
                    .handle
                    .get("list")
                    .await
                    .map(|list| self.list.extend(list.into_iter().flatten())),
                Op::Check => self.handle.check().await,
                Op::Write => self
                    .handle
                    .put("list", [&self.list[..], &[self.letter]].concat())
                    .await
                    .map(drop),
            };
            if outcome.is_err() {
                fails_with(ErrorKind::Fenced, outcome);
                self.refused = true;
            }
        }
    }
}

pub async fn no_update_is_lost_wherever_the_old_holder_stalls(setup: Setup) {
    let ops = [Op::Claim, Op::Read, Op::Check, Op::Write];
    for old_ops in 0..=ops.len() {
        for new_ops in 0..=ops.len() {
            let lock = format!("old after {old_ops} ops, new after {new_ops}");
            let [mut old, mut new] = [(1, b'o'), (2, b'n')].map(|(number, letter)| {
                let handle = setup.attach(&setup.writer(&lock, number));
                Adder { handle, letter, list: Vec::new(), refused: false }
            });
            old.take(&ops[..old_ops]).await;
            new.take(&ops[..new_ops]).await;
            old.take(&ops[old_ops..]).await;
            new.take(&ops[new_ops..]).await;

            assert_eq!(old.refused, old_ops < ops.len() && new_ops > 0, "{lock}");
            let acknowledged = if old.refused { "n" } else { "on" };
            assert_eq!(setup.text(&lock, "list").await.as_deref(), Some(acknowledged), "{lock}");
        }
    }
}

/// Claims all at once, and gives those that passed.
async fn race(setup: &Setup, fences: &[Fence]) -> Vec<Handle> {
    let claims = fences.iter().map(|fence| tokio::spawn(setup.attach(fence).claim()));
    let mut passed = Vec::new();
    for claim in join_all(claims).await {
        match claim.unwrap() {
            Ok(handle) => passed.push(handle),
            refused => drop(fails_with(ErrorKind::Fenced, refused)),
        }
    }
    passed
}

pub async fn the_highest_of_simultaneous_claims_wins(setup: Setup) {
    let fences = [3, 1, 5, 8, 2, 7, 4, 6].map(|number| setup.writer("job", number));
    race(&setup, &fences).await;
    for fence in &fences {
        match fence.token().get() {
            8 => setup.attach(fence).check().await.unwrap(),
            _ => setup.assert_shut_out(fence).await,
        }
    }
}

pub async fn one_of_simultaneous_equal_claims_wins(setup: Setup) {
    for number in 1..=4 {
        let passed = race(&setup, &[(); 8].map(|()| setup.writer("job", number))).await;
        assert_eq!(passed.len(), 1, "{passed:?}");
        passed[0].put("key", "mine").await.unwrap();
    }
}
