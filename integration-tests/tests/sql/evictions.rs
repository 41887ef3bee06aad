//! What a holder is told when a claim ends its session, and that nobody else suffers.

use integration_tests::{Database, Kind, fails_with, run_on, writer};
use leasehold::{ErrorKind, Fenced};
use leasehold_postgres::PostgresStore as Pg;
use sqlx::postgres::PgPoolOptions;

use super::bank::{ADD, bank, store_at};
use super::driver::Sql;
use super::latch::{Latch, await_waiting};
use super::memory_leases::{locks, task_in};

run_on!(
    a_holder_that_is_ended_while_it_enters_its_second_lock_is_fenced
    as one_thread: postgres, pgbouncer
);

/// Stops every claim that raises a mark, after it has ended the old holders and before it commits.
async fn stop_claims(database: &Database) -> Latch {
    let trigger = format!(
        "CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM {}; RETURN NEW; END $$;
         CREATE TRIGGER stop BEFORE UPDATE OF epoch ON leasehold.marks FOR EACH ROW EXECUTE FUNCTION stop()",
        Latch::PASS
    );
    database.execute(&trigger).await;
    Latch::close(database).await
}

async fn a_holder_that_is_ended_while_it_enters_its_second_lock_is_fenced(kind: Kind) {
    let direct = bank().await;
    let database = direct.through(kind).await;
    let (ours, theirs) = (store_at(&database), store_at(&database));
    let old = locks().lock_all(["account/1", "account/2"]).claim(&ours).await.unwrap();
    let [first, second] = ["account/1", "account/2"].map(|name| old.of(name).unwrap());
    // Keeps the second lock's gate shut, as a claim does for a moment.
    let mut shut = direct.connection().await;
    let gate = format!("leasehold.gate('w', leasehold.parse('{}'))", second.fence());
    Pg::run(&mut shut, &format!("SELECT pg_advisory_lock({gate})")).await.unwrap();

    let (begun, _successor) = tokio::join!(old.begin(), async {
        await_waiting(&direct, 1).await;
        writer(&theirs, "account/1", first.token().get() + 1).await
    });
    let refusal = fails_with(ErrorKind::Fenced, begun);
    assert!(refusal.to_string().contains("account/1"), "{refusal}");
    second.check().await.expect("nobody has claimed the other lock");
}

/// Opens `latch`, at which a claim is stopped, once `work` has ended or waits for a lock too.
async fn open_for<T>(latch: Latch, database: &Database, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let early = tokio::select! {
        outcome = &mut work => Some(outcome),
        () = await_waiting(database, 2) => None,
    };
    latch.open().await;
    match early {
        Some(outcome) => outcome,
        None => work.await,
    }
}

/// Claims `holder`'s lock, and lets that commit only once `asking` has ended or waits for it.
async fn ask_during_claim<T>(
    database: &Database,
    holder: &Fenced<Pg>,
    asking: impl Future<Output = T>,
) -> T {
    let (mut latch, theirs) = (stop_claims(database).await, store_at(database));
    let claim = writer(&theirs, holder.fence().name().as_str(), holder.token().get() + 1);
    let ask = async {
        latch.await_arrival().await;
        open_for(latch, database, asking).await
    };
    tokio::join!(ask, claim).0
}

#[tokio::test]
async fn an_ended_holder_is_fenced_even_if_it_asks_before_the_claim_has_committed() {
    let database = bank().await;
    let holder = writer(&store_at(&database), "job", 1).await;
    let mut tx = holder.begin().await.unwrap();
    let asking = async {
        Pg::run(&mut tx, ADD).await.unwrap_err();
        holder.check().await
    };
    fails_with(ErrorKind::Fenced, ask_during_claim(&database, &holder, asking).await);
}

#[tokio::test]
async fn a_step_that_is_ended_in_its_work_or_before_its_commit_is_fenced() {
    for in_its_work in [true, false] {
        let database = bank().await;
        let task = task_in(&store_at(&database)).await;
        let (begun, has_begun) = tokio::sync::oneshot::channel();
        let (ended, has_ended) = tokio::sync::oneshot::channel();
        let mut step = std::pin::pin!(task.step("add", &()).transact(async |tx| {
            begun.send(()).unwrap();
            has_ended.await.unwrap();
            if in_its_work { Pg::run(tx, ADD).await } else { Ok(None) }
        }));
        tokio::select! {
            outcome = &mut step => panic!("{outcome:?}"),
            _ = has_begun => ended.send(()).unwrap(),
        }
        fails_with(ErrorKind::Fenced, ask_during_claim(&database, task.data(), step).await);
    }
}

#[tokio::test]
async fn a_session_that_passes_to_another_holder_just_as_it_is_ended_costs_that_one_nothing() {
    let database = bank().await;
    // Stops a claim between finding its blocker and signalling it.
    let slow_signal = format!(
        "CREATE FUNCTION public.pg_terminate_backend(pid integer) RETURNS boolean SET lock_timeout = 0
         LANGUAGE sql AS $$ SELECT {}; SELECT pg_catalog.pg_terminate_backend(pid, 10000) $$;
         ALTER DATABASE {} SET search_path = public, pg_catalog",
        Latch::PASS,
        database.name()
    );
    database.execute(&slow_signal).await;
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy(&database.url()).unwrap();
    let (ours, theirs) = (Pg::from_pool(pool), store_at(&database));
    let (old, innocent) = (writer(&ours, "old", 1).await, writer(&ours, "account/1", 1).await);
    let (blocker, mut latch) = (old.begin().await.unwrap(), Latch::close(&database).await);

    let next_in_the_session = async {
        latch.await_arrival().await;
        blocker.commit().await.unwrap();
        open_for(latch, &database, innocent.begin()).await
    };
    let (begun, _successor) = tokio::join!(next_in_the_session, writer(&theirs, "old", 2));
    let mut tx = begun.unwrap();
    Pg::run(&mut tx, ADD).await.unwrap();
    tx.commit().await.unwrap();
}
