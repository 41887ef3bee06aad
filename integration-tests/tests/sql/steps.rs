//! Steps that commit their rows and their record in one transaction.
//!
//! Each case is spawned, which shows that a step's future is `Send`.

use std::time::Duration;

use integration_tests::{Kind, SOON, attached, fails_with, resume};
use leasehold::{ErrorKind, Locks, MemoryBackend, Query, StepError, Task, Tasks};
use tokio::sync::Notify;

use super::bank::{ADD, mysql_stores, postgres_bank, sqlite_bank};
use super::driver::Sql;

struct Bank<S> {
    backend: MemoryBackend,
    store: S,
    tasks: Tasks<S>,
}

impl<S: Sql> Bank<S> {
    fn new(store: S) -> Self {
        let backend = MemoryBackend::new();
        // With no renewal due, an old holder learns nothing and only the store can refuse it.
        let locks = Locks::builder(backend.clone()).ttl(Duration::from_secs(3600));
        let tasks = Tasks::new(locks.timeout(SOON).build().unwrap(), store.clone());
        Self { backend, store, tasks }
    }

    async fn start(&self) -> Task<S> {
        resume(&self.tasks, "order").await
    }

    async fn balance_and_records(&self) -> (i64, usize) {
        let steps = self.tasks.steps("order", &Query::all()).await.unwrap();
        (self.store.balance(1).await, steps.items.len())
    }
}

/// Generic code cannot know that the futures of [`Sql`] are `Send`, so the cases are expanded per store.
macro_rules! step_tests {
    ($store:ty, $open:expr) => {
        use super::*;

        async fn spawn_with<F>(case: fn(Bank<$store>) -> F)
        where
            F: Future<Output = ()> + Send + 'static,
        {
            let [store, _] = $open.await;
            tokio::spawn(case(Bank::new(store))).await.unwrap();
        }

        async fn add(task: &Task<$store>) -> leasehold::Result<Option<i64>> {
            task.step("add", &5).transact(async |tx| <$store>::run(tx, ADD).await).await
        }

        async fn add_and_then(
            task: &Task<$store>,
            then: impl Future<Output = Result<(), StepError>>,
        ) -> leasehold::Result<()> {
            let step = task.step("add", &5).transact(async |tx| {
                <$store>::run(tx, ADD).await?;
                then.await
            });
            step.await
        }

        #[tokio::test]
        async fn rows_and_record_commit_together_and_are_replayed() {
            spawn_with(|bank| async move {
                for _ in 0..2 {
                    assert_eq!(add(&bank.start().await).await.unwrap(), Some(5));
                    assert_eq!(bank.balance_and_records().await, (5, 1));
                }
                let task = bank.start().await;
                let other = task.step("add", &6).transact(async |tx| <$store>::run(tx, ADD).await);
                fails_with(ErrorKind::InputMismatch, other.await);
                task.finish(&()).await.unwrap();
            })
            .await;
        }

        #[tokio::test]
        async fn an_error_or_a_death_commits_neither_and_is_not_unknown() {
            spawn_with(|bank| async move {
                let (task, written) = (bank.start().await, Notify::new());
                let failed = add_and_then(&task, async { Err("no luck".into()) }).await;
                fails_with(ErrorKind::Unavailable, failed);
                let hang = async {
                    written.notify_one();
                    std::future::pending().await
                };
                tokio::select! {
                    outcome = add_and_then(&task, hang) => panic!("{outcome:?}"),
                    () = written.notified() => {}
                }
                drop(task);
                assert_eq!(bank.balance_and_records().await, (0, 0));
                assert_eq!(add(&bank.start().await).await.unwrap(), Some(5));
            })
            .await;
        }

        #[tokio::test]
        async fn a_known_failure_is_recorded_without_its_rows() {
            spawn_with(|bank| async move {
                let declined = async { Err(StepError::failed("declined")) };
                let failed = add_and_then(&bank.start().await, declined).await;
                fails_with(ErrorKind::StepFailed, failed);
                fails_with(ErrorKind::StepFailed, add(&bank.start().await).await);
                assert_eq!(bank.balance_and_records().await, (0, 1));
            })
            .await;
        }

        #[tokio::test]
        async fn a_record_that_cannot_be_written_takes_the_rows_with_it() {
            spawn_with(|bank| async move {
                let parent = bank.start().await;
                let child = attached(&bank.store, parent.data().fence().clone());
                let child = Task::attach(child).await.unwrap();
                parent.finish(&()).await.unwrap();
                fails_with(ErrorKind::Conflict, add(&child).await);
                assert_eq!(bank.balance_and_records().await, (0, 0));
            })
            .await;
        }

        #[tokio::test]
        async fn an_old_holder_is_refused() {
            spawn_with(|bank| async move {
                let old = bank.start().await;
                bank.backend.expire("order");
                let new = bank.start().await;
                fails_with(ErrorKind::Fenced, add(&old).await);
                assert_eq!(bank.balance_and_records().await, (0, 0));
                assert_eq!(add(&new).await.unwrap(), Some(5));
            })
            .await;
        }

        #[tokio::test]
        async fn a_takeover_in_the_middle_of_the_transaction_adds_once() {
            spawn_with(|bank| async move {
                let (old, written, taken) = (bank.start().await, Notify::new(), Notify::new());
                let stall = async {
                    written.notify_one();
                    taken.notified().await;
                    Ok(())
                };
                let take_over = async {
                    written.notified().await;
                    bank.backend.expire("order");
                    if <$store>::CLAIMS_WAIT {
                        taken.notify_one();
                    }
                    let new = bank.start().await;
                    taken.notify_one();
                    add_and_then(&new, async { Ok(()) }).await
                };
                let (old, new) = tokio::join!(add_and_then(&old, stall), take_over);
                let expected = if <$store>::CLAIMS_WAIT { Ok(()) } else { Err(ErrorKind::Fenced) };
                assert_eq!(old.map_err(|error| error.kind()), expected);
                new.unwrap();
                assert_eq!(bank.balance_and_records().await, (5, 1));
            })
            .await;
        }
    };
}

mod postgres {
    step_tests!(leasehold_postgres::PostgresStore, postgres_bank());
}

mod sqlite {
    step_tests!(leasehold_sqlite::SqliteStore, sqlite_bank());
}

mod mysql {
    step_tests!(leasehold_mysql::MySqlStore, mysql_stores(Kind::MySql));
}

mod mariadb {
    step_tests!(leasehold_mysql::MySqlStore, mysql_stores(Kind::MariaDb));
}
