//! Tellers move money between accounts while auditors add it up. Both freeze at random, past their
//! leases, and then carry on. Every audit that the store accepts sees the same total.
//!
//! ```sh
//! DATABASE_URL=postgres://app@127.0.0.1/bank cargo run -p leasehold-postgres --example bank
//! ```
//!
//! It replaces the table `example_bank`, and runs for about four seconds.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use leasehold::{ErrorKind, Fenced, FencedAll, Locks, MemoryBackend};
use leasehold_postgres::{PostgresStore, sqlx};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sqlx::PgConnection;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Failure>;
type Transaction = sqlx::Transaction<'static, sqlx::Postgres>;

const SET_UP: &str = "
    DROP TABLE IF EXISTS example_bank;
    CREATE TABLE example_bank (id bigint PRIMARY KEY, balance bigint NOT NULL);
    INSERT INTO example_bank SELECT id, 1000 FROM generate_series(0, 4) id;
    SELECT leasehold.protect('example_bank', $$'example-bank/' || id$$)";
const ACCOUNTS: i64 = 5;
const TOTAL: i64 = ACCOUNTS * 1000;
const TELLERS: u64 = 4;
const AUDITORS: u64 = 2;
const TTL: Duration = Duration::from_millis(250);
const OPEN_FOR: Duration = Duration::from_secs(4);
/// A slow machine gets this long to show each outcome once.
const OPEN_AT_MOST: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Counts {
    transfers: AtomicU32,
    audits: AtomicU32,
    wrong_audits: AtomicU32,
    freezes: AtomicU32,
    refused_before: AtomicU32,
    refused_inside: AtomicU32,
}

impl Counts {
    fn show_each_outcome(&self) -> bool {
        let outcomes = [&self.transfers, &self.audits, &self.refused_before, &self.refused_inside];
        outcomes.iter().all(|count| count.load(Relaxed) > 0)
    }
}

/// Where a worker freezes, relative to its transaction.
#[derive(Clone, Copy, PartialEq)]
enum Freeze {
    Never,
    Before,
    Inside,
}

fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL")
        .map_err(|_| "set DATABASE_URL to postgres://USER:PASSWORD@HOST/DATABASE")?;
    on_own_runtime(async {
        let store = PostgresStore::connect(&url).await?;
        sqlx::raw_sql(SET_UP).execute(store.pool()).await?;
        Ok(())
    })?;
    // Workers on several machines would share a Redis or etcd backend instead.
    let locks = Locks::builder(MemoryBackend::new()).ttl(TTL).build()?;
    let (counts, opened) = (Counts::default(), Instant::now());
    let run_worker = |number| {
        on_own_runtime(async {
            let store = PostgresStore::connect(&url).await?;
            Worker { locks: &locks, store, counts: &counts }.work(number, opened).await
        })
    };
    thread::scope(|scope| {
        let workers = (0..TELLERS + AUDITORS).map(|number| scope.spawn(move || run_worker(number)));
        let workers = Vec::from_iter(workers);
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| "a worker panicked")?)
    })?;

    println!("transfers: {:?}", counts.transfers);
    println!("audits: {:?}", counts.audits);
    println!("freezes: {:?}", counts.freezes);
    println!("refusals before a transaction: {:?}", counts.refused_before);
    println!("refusals inside a transaction: {:?}", counts.refused_inside);
    match counts.wrong_audits.into_inner() {
        0 => println!("every accepted audit saw {TOTAL}"),
        wrong => return Err(format!("{wrong} accepted audits did not see {TOTAL}").into()),
    }
    Ok(())
}

/// Blocking the thread then stops its renewals and connections too, as if its process were paused.
fn on_own_runtime(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

fn lock_of(account: i64) -> String {
    format!("example-bank/{account}")
}

struct Worker<'a> {
    locks: &'a Locks,
    store: PostgresStore,
    counts: &'a Counts,
}

impl Worker<'_> {
    async fn work(&self, number: u64, opened: Instant) -> Result<()> {
        let mut random = StdRng::seed_from_u64(number);
        let closing = || if self.counts.show_each_outcome() { OPEN_FOR } else { OPEN_AT_MOST };
        while opened.elapsed() < closing() {
            let freeze = match random.random_range(0..16) {
                0 => Freeze::Before,
                1 => Freeze::Inside,
                _ => Freeze::Never,
            };
            let outcome = if number < TELLERS {
                let from = random.random_range(0..ACCOUNTS);
                let to = (from + random.random_range(1..ACCOUNTS)) % ACCOUNTS;
                self.transfer(from, to, random.random_range(1..=100), freeze).await
            } else {
                self.audit(freeze).await
            };
            outcome.or_else(|failure| self.count_refusal(failure))?;
        }
        Ok(())
    }

    /// Reads, computes and writes back, which only the locks and their fences make safe.
    async fn transfer(&self, from: i64, to: i64, amount: i64, freeze: Freeze) -> Result<()> {
        let accounts = self.locks.lock_all([from, to].map(lock_of)).claim(&self.store).await?;
        let mut tx = self.begin(&accounts, freeze).await?;
        let (source, target) = (balance(&mut tx, from).await?, balance(&mut tx, to).await?);
        if freeze == Freeze::Inside {
            self.freeze();
        }
        let amount = amount.min(source);
        for (id, balance) in [(from, source - amount), (to, target + amount)] {
            let save = sqlx::query("UPDATE example_bank SET balance = $2 WHERE id = $1");
            save.bind(id).bind(balance).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        self.counts.transfers.fetch_add(1, Relaxed);
        Ok(accounts.release().await?)
    }

    /// One query per account, so that no snapshot hides a transfer in between.
    async fn audit(&self, freeze: Freeze) -> Result<()> {
        let all = self.locks.lock_all((0..ACCOUNTS).map(lock_of));
        let accounts = all.shared().claim(&self.store).await?;
        let (mut tx, mut total) = (self.begin(&accounts, freeze).await?, 0);
        for id in 0..ACCOUNTS {
            if freeze == Freeze::Inside && id == ACCOUNTS / 2 {
                self.freeze();
            }
            total += balance(&mut tx, id).await?;
        }
        tx.commit().await?;
        self.counts.audits.fetch_add(1, Relaxed);
        if total != TOTAL {
            eprintln!("an accepted audit saw {total}");
            self.counts.wrong_audits.fetch_add(1, Relaxed);
        }
        Ok(accounts.release().await?)
    }

    async fn begin<A>(
        &self,
        accounts: &FencedAll<PostgresStore, A>,
        freeze: Freeze,
    ) -> Result<Transaction> {
        if freeze != Freeze::Before {
            return Ok(accounts.begin().await?);
        }
        // `begin` would see on the clock that the lease is over. The worst freeze comes just after
        // that look, so this worker presents its bare fences, which only the store can refuse.
        self.freeze();
        let mut tx = self.store.pool().begin().await?;
        let bare =
            |account: &Fenced<_, A>| Fenced::attach(self.store.clone(), account.fence().clone());
        let fences = Vec::from_iter(accounts.iter().map(bare));
        for (place, fence) in fences.iter().enumerate() {
            if let Err(error) = fence.enter(&mut tx).await {
                // The successor of an earlier one may have ended the session. `FencedAll` asks too.
                for earlier in fences.iter().take(place) {
                    earlier.check().await?;
                }
                return Err(error.into());
            }
        }
        Ok(tx)
    }

    fn freeze(&self) {
        self.counts.freezes.fetch_add(1, Relaxed);
        thread::sleep(3 * TTL);
    }

    /// A worker that was shut out starts over. Any other failure is passed on.
    fn count_refusal(&self, failure: Failure) -> Result<()> {
        let kind = failure.downcast_ref().map(leasehold::Error::kind);
        // A successor's claim ends the session of an old holder's open transaction.
        let session_ended = match failure.downcast_ref() {
            Some(sqlx::Error::Database(error)) => error.code().is_some_and(|code| code == "57P01"),
            Some(sqlx::Error::Io(_)) => true,
            _ => kind == Some(ErrorKind::Indeterminate),
        };
        let count = match kind {
            _ if session_ended => &self.counts.refused_inside,
            Some(ErrorKind::Fenced) => &self.counts.refused_before,
            // The worker noticed by itself, so this is no refusal by the store.
            Some(ErrorKind::LeaseLost) => return Ok(()),
            _ => return Err(failure),
        };
        count.fetch_add(1, Relaxed);
        Ok(())
    }
}

async fn balance(connection: &mut PgConnection, id: i64) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT balance FROM example_bank WHERE id = $1");
    Ok(query.bind(id).fetch_one(connection).await?)
}
