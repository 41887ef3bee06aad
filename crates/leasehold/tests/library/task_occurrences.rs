//! Tasks that are run once per period. The store's clock is tokio's, so that it can be moved.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use leasehold::adapter::async_trait;
use leasehold::{
    Batch, ErrorKind, IdempotencyKey, Locks, MemoryBackend, MemoryStore, Problem, Query, Result,
    Resume, Task, TaskStatus, Tasks,
};
use leasehold_conformance::fault::{Call, Faulty, Hook, Op, Reply};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, fails_with};
use crate::task_rig::{gives, times_out};

const HOUR: Duration = Duration::from_secs(3600);
const PERIOD: Duration = Duration::from_secs(12 * 3600);

#[derive(Debug)]
struct Server {
    started: Instant,
    /// Years from this host's.
    clock_at_start: SystemTime,
    hours_set_back: AtomicI64,
    /// Then writes are refused.
    writes_left: AtomicI64,
}

#[async_trait]
impl Hook for Server {
    async fn send(&self, call: Call) -> Result<Reply> {
        if call.method() == "time" {
            let back = HOUR * self.hours_set_back.load(Ordering::Relaxed) as u32;
            return Ok(Reply::new(self.clock_at_start + self.started.elapsed() - back));
        }
        if call.op() == Op::Write && self.writes_left.fetch_sub(1, Ordering::Relaxed) <= 0 {
            return Err(leasehold::Error::new(ErrorKind::Denied, "cut short"));
        }
        call.send().await
    }
}

type Store = Faulty<MemoryStore, Server>;

struct Nightly {
    locks: Locks,
    store: Store,
    tasks: Tasks<Store>,
}

impl Nightly {
    fn new() -> Self {
        let server = Server {
            started: Instant::now(),
            clock_at_start: SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000),
            hours_set_back: 0.into(),
            writes_left: i64::MAX.into(),
        };
        let locks = Locks::builder(MemoryBackend::new()).ttl(HOUR).build().unwrap();
        let store = Faulty::new(MemoryStore::new(), server);
        Self { tasks: Tasks::new(locks.clone(), store.clone()), locks, store }
    }

    async fn call(&self) -> Result<Resume<Store>> {
        self.tasks.resume_once_per(self.locks.lock(JOB), PERIOD).await
    }

    async fn start(&self) -> Task<Store> {
        match self.call().await {
            Ok(Resume::Running(task)) => task,
            other => panic!("expected a running task, got {other:?}"),
        }
    }
}

async fn key_of(task: &Task<Store>) -> String {
    let own = async |key: IdempotencyKey| Ok::<_, String>(key.to_string());
    task.step("s", &()).run(own).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_period_counts_from_the_beginning_of_the_latest_occurrence_by_the_stores_clock() {
    let nightly = Nightly::new();
    let first = nightly.start().await;
    let key = key_of(&first).await;
    first.abandon().await.unwrap();
    sleep(HOUR * 11).await;
    let resumed = nightly.start().await;
    assert_eq!(key_of(&resumed).await, key);
    resumed.finish(&1).await.unwrap();
    assert!(matches!(nightly.call().await, Ok(Resume::Finished(_))));

    sleep(HOUR).await;
    assert_ne!(key_of(&nightly.start().await).await, key);
    assert!(nightly.tasks.earlier_occurrences(JOB).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_call_belongs_to_the_night_on_which_it_was_made_however_long_it_waits() {
    let nightly = Nightly::new();
    let slow = nightly.start().await;
    let finish = async {
        sleep(HOUR * 30).await;
        slow.finish(&1).await.unwrap();
    };
    assert!(matches!(tokio::join!(nightly.call(), finish).0, Ok(Resume::Finished(_))));
}

#[tokio::test(start_paused = true)]
async fn a_new_occurrence_keeps_the_input_and_the_tasks_own_keys_and_nothing_else() {
    let nightly = Nightly::new();
    nightly.tasks.create(JOB, &"input").await.unwrap();
    let first = nightly.start().await;
    first.checkpoint(&1).await.unwrap();
    first.data().write(Batch::new().put("watermark", "7")).await.unwrap();
    nightly.tasks.send(JOB, "approval", &"for last night").await.unwrap();
    first.finish(&1).await.unwrap();

    sleep(PERIOD).await;
    let next = nightly.start().await;
    assert_eq!((next.input().unwrap(), next.state::<u32>().unwrap()), ("input".to_owned(), None));
    assert_eq!(next.data().get("watermark").await.unwrap().unwrap(), b"7");
    fails_with(
        ErrorKind::TimedOut,
        next.receive::<String>("r", "approval").timeout(Duration::ZERO).await,
    );
    assert!(nightly.tasks.result(JOB).await.unwrap().is_none());
    assert_eq!(nightly.tasks.history(JOB).await.unwrap().runs.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_change_of_occurrence_that_is_cut_short_at_any_write_loses_and_repeats_nothing() {
    const STEPS: usize = 600;
    for writes in 0.. {
        let nightly = Nightly::new();
        let first = nightly.start().await;
        for step in 1..STEPS {
            first.step(format!("{step}"), &()).run(gives(1)).await.unwrap();
        }
        fails_with(ErrorKind::UnknownOutcome, first.step("0", &()).run(times_out).await);
        first.abandon().await.unwrap();
        let old_key = nightly.tasks.info(JOB).await.unwrap().unwrap().unknown[0].key;

        sleep(PERIOD).await;
        nightly.store.hook().writes_left.store(writes, Ordering::Relaxed);
        let was_cut_short = nightly.call().await.is_err();
        nightly.store.hook().writes_left.store(i64::MAX, Ordering::Relaxed);
        let all = Query::all().size(1000);
        // A caller that knows nothing of occurrences finds a whole journal, an empty one, or no run.
        if let Resume::Running(task) = nightly.tasks.resume(JOB).await.unwrap() {
            let steps = nightly.tasks.steps(JOB, &all).await.unwrap().items;
            assert!(steps.len() == STEPS || steps.is_empty(), "after {writes} writes");
            assert!(steps.is_empty() == (task.step("0", &()).run(gives(2)).await.is_ok()));
            task.release().await.unwrap();
        }

        assert_eq!(nightly.start().await.step("1", &()).run(gives(2)).await.unwrap(), 2);
        let [copy] = &nightly.tasks.earlier_occurrences(JOB).await.unwrap()[..] else { panic!() };
        assert_eq!(copy.name.as_str(), "job@2001-09-09T01:46:40Z");
        assert!(matches!(copy.status, TaskStatus::Failed(_)) && copy.unknown[0].key == old_key);
        assert_eq!(nightly.tasks.steps(copy.name.as_str(), &all).await.unwrap().items.len(), STEPS);
        if !was_cut_short {
            return assert!(writes > 6);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_has_gone_far_back_is_reported() {
    let nightly = Nightly::new();
    nightly.start().await.finish(&1).await.unwrap();
    nightly.store.hook().hours_set_back.store(2, Ordering::Relaxed);
    assert!(matches!(nightly.call().await, Ok(Resume::Finished(_))));
    nightly.store.hook().hours_set_back.store(48, Ordering::Relaxed);
    assert!(fails_with(ErrorKind::Invalid, nightly.call().await).to_string().contains("clock"));
    assert_eq!(nightly.tasks.check(JOB).finished_within(HOUR * 26).await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_check_counts_from_the_last_finish_while_later_occurrences_fail() {
    let nightly = Nightly::new();
    let check = async || nightly.tasks.check(JOB).finished_within(HOUR * 26).await.unwrap();
    nightly.start().await.finish(&1).await.unwrap();
    sleep(HOUR * 24).await;
    nightly.start().await.abandon().await.unwrap();
    assert!(check().await.is_empty());
    sleep(HOUR * 24).await;
    let _running = nightly.start().await;
    assert!(matches!(check().await[..], [Problem::Overdue { finished_at: Some(_), .. }]));
}
