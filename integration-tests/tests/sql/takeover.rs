//! The old holder stops at each step, a successor runs, and the old holder goes on.
//!
//! The old holder adds 1 and the successor 10. Each reads in one transaction and writes in another,
//! so no isolation level can stand in for the fence.

use std::time::Duration;

use integration_tests::{Kind, SOON, attached, eventually, fails_with, fence, run_on, writer};
use leasehold::{ErrorKind, Fenced, Mode};

use super::bank::{bank_at, select, sqlite_bank, store_at, update};
use super::driver::Sql;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    BeforeClaim,
    AfterRead,
    AfterSnapshot,
    AfterCheck,
    BeforeCommit,
}
use Stop::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fencing {
    Begin,
    Enter,
    /// The control.
    Off,
}

/// How far the successor gets before the old holder goes on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Successor {
    HasRead,
    HasWritten,
}

type Refusable<T> = Result<T, Box<dyn std::error::Error>>;

struct Teller<S> {
    account: Fenced<S>,
    id: u32,
    fencing: Fencing,
}

impl<S: Sql> Teller<S> {
    fn new(store: &S, id: u32, token: u64, fencing: Fencing) -> Self {
        let account = attached(store, fence(&format!("account/{id}"), Mode::Writer, token));
        Self { account, id, fencing }
    }

    async fn claim(&self) -> leasehold::Result<()> {
        if self.fencing != Fencing::Off {
            drop(self.account.clone().claim().await?);
        }
        Ok(())
    }

    async fn begin(&self, mut at: impl AsyncFnMut(Stop)) -> Refusable<S::Transaction> {
        if self.fencing == Fencing::Begin {
            at(AfterSnapshot).await;
            return Ok(self.account.begin().await?);
        }
        let mut tx = self.account.store().begin_unfenced().await;
        S::run(&mut tx, &select(self.id)).await?;
        at(AfterSnapshot).await;
        if self.fencing == Fencing::Enter {
            self.account.enter(&mut tx).await?;
        }
        Ok(tx)
    }

    async fn read(&self) -> Refusable<i64> {
        let mut tx = self.begin(async |_| ()).await?;
        let balance = S::run(&mut tx, &select(self.id)).await?.unwrap();
        S::commit(tx).await?;
        Ok(balance)
    }

    async fn write(&self, balance: i64, mut at: impl AsyncFnMut(Stop)) -> Refusable<()> {
        let mut tx = self.begin(&mut at).await?;
        at(AfterCheck).await;
        S::run(&mut tx, &update(self.id, balance)).await?;
        at(BeforeCommit).await;
        Ok(S::commit(tx).await?)
    }

    async fn add_one(&self, mut at: impl AsyncFnMut(Stop)) -> Refusable<()> {
        at(BeforeClaim).await;
        self.claim().await?;
        let balance = self.read().await?;
        at(AfterRead).await;
        self.write(balance + 1, at).await
    }
}

/// Gives the sum that was acknowledged, and the balance.
async fn race<S: Sql>(
    stores: &[S; 2],
    id: u32,
    (fencing, stop, until): (Fencing, Stop, Successor),
) -> (i64, i64) {
    stores[0].unfenced(&format!("INSERT INTO accounts VALUES ({id}, 0)")).await;
    let old = Teller::new(&stores[0], id, 1, fencing);
    let new = Teller::new(&stores[1], id, 2, fencing);
    let take_over = async || {
        new.claim().await.unwrap();
        new.read().await.unwrap()
    };
    let finish = async |seen| {
        // sqlx rolls a refused transaction back in the background, and SQLite does not let one that
        // has read wait for the write lock. A claim does wait, here of an unrelated name.
        drop(writer(&stores[1], &format!("unrelated/{id}"), 1).await);
        new.write(seen + 10, async |_| ()).await.unwrap();
    };

    let (mut seen, mut finished) = (None, false);
    let stall = async |here| {
        if here != stop {
            return;
        }
        if claim_must_wait::<S>(fencing, stop) {
            let impatient = new.account.clone().with_timeout(Duration::from_millis(200));
            fails_with(ErrorKind::Unavailable, impatient.claim().await);
            // Its BEGIN waits on in the driver's thread, and would take the write lock for a moment.
            let is_over = || async { stores[1].is_idle() };
            return eventually(SOON, "the abandoned claim is over", is_over).await;
        }
        let balance = *seen.insert(take_over().await);
        if until == Successor::HasWritten {
            finish(balance).await;
            finished = true;
        }
    };
    let acknowledged = old.add_one(stall).await.is_ok();
    match seen {
        None => finish(take_over().await).await,
        Some(balance) if !finished => finish(balance).await,
        Some(_) => (),
    }
    (10 + i64::from(acknowledged), stores[1].balance(id).await)
}

fn claim_must_wait<S: Sql>(fencing: Fencing, stop: Stop) -> bool {
    S::CLAIMS_WAIT && fencing != Fencing::Off && matches!(stop, AfterCheck | BeforeCommit)
}

async fn no_acknowledged_update_is_lost<S: Sql>(stores: [S; 2]) {
    let mut ids = 10..;
    for stop in [BeforeClaim, AfterRead, AfterSnapshot, AfterCheck, BeforeCommit] {
        let control = (Fencing::Off, stop, Successor::HasRead);
        assert_eq!(race(&stores, ids.next().unwrap(), control).await, (11, 10), "{control:?}");

        for fencing in [Fencing::Begin, Fencing::Enter] {
            for until in [Successor::HasRead, Successor::HasWritten] {
                let case = (fencing, stop, until);
                let sum = if claim_must_wait::<S>(fencing, stop) { 11 } else { 10 };
                assert_eq!(race(&stores, ids.next().unwrap(), case).await, (sum, sum), "{case:?}");
            }
        }
    }
}

async fn on_postgres(kind: Kind, level: &str) {
    let database = bank_at(level).await.through(kind).await;
    let stores = [store_at(&database), store_at(&database)];
    let in_force =
        format!("SELECT 1::bigint WHERE current_setting('transaction_isolation') = '{level}'");
    assert_eq!(stores[0].unfenced(&in_force).await, Some(1));
    no_acknowledged_update_is_lost(stores).await;
}

async fn read_committed(kind: Kind) {
    on_postgres(kind, "read committed").await;
}

async fn repeatable_read(kind: Kind) {
    on_postgres(kind, "repeatable read").await;
}

async fn serializable(kind: Kind) {
    on_postgres(kind, "serializable").await;
}

run_on!(read_committed, repeatable_read, serializable as one_thread: postgres, pgbouncer);

#[tokio::test]
async fn sqlite() {
    no_acknowledged_update_is_lost(sqlite_bank().await).await;
}
