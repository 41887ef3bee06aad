//! The example agent's worker is killed or frozen before and after each of its claims, writes and calls.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use integration_tests::{Kind, RUN_TIMEOUT, Target, run_on};
use leasehold::adapter::async_trait;
use leasehold::{
    IdempotencyKey, Locks, MemoryBackend, Name, Query, Result, StepError, StepState, Store, Tasks,
};
use leasehold_conformance::fault::{Call, Faulty, Hook, Op, Pause, Reply};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::agent::{Tools, Turn, converse};

const SCENARIOS_AT_ONCE: usize = 44;
/// Past a claim and a start, and the next write.
const MIDWAY: usize = 5;

/// One worker's process, which stops whole at a point.
#[derive(Clone, Debug, Default)]
struct Process {
    stops_at: Option<usize>,
    passed: Arc<AtomicUsize>,
    pause: Pause,
    /// Each call that the remote systems have had, by its key.
    calls: Arc<Mutex<HashMap<IdempotencyKey, Vec<String>>>>,
}

impl Process {
    async fn pass(&self, points: usize) {
        let passed = self.passed.fetch_add(points, SeqCst) + points;
        if self.stops_at.is_some_and(|point| passed > point) {
            self.pause.pass().await;
        }
    }

    async fn around<T>(&self, points: usize, action: impl Future<Output = T>) -> T {
        self.pass(points).await;
        let outcome = action.await;
        self.pass(points).await;
        outcome
    }
}

#[async_trait]
impl Hook for Process {
    async fn send(&self, call: Call) -> Result<Reply> {
        // Without sweeps, the agenda alone has to bring the task up.
        if call.method() == "names" {
            return Ok(Reply::new(Query::all().page(Vec::<Name>::new(), None)));
        }
        self.around(matches!(call.op(), Op::Claim | Op::Write).into(), call.send()).await
    }
}

impl Tools for Process {
    async fn call(
        &self,
        tool: &str,
        input: &str,
        key: IdempotencyKey,
    ) -> Result<String, StepError> {
        let call =
            async { self.calls.lock().entry(key).or_default().push(format!("{tool} {input}")) };
        self.around(1, call).await;
        Ok(input
            .strip_prefix("Fly to ")
            .map_or(format!("{tool} on {input}"), |to| format!("book {to}")))
    }
}

struct Scenario<'a> {
    target: &'a Target,
    store: &'a Arc<dyn Store>,
    name: String,
}

impl Scenario<'_> {
    /// Each has a backend of its own, so that only the store can stop an old holder.
    fn tasks<S: Store + Clone>(&self, store: S) -> Tasks<S> {
        let locks = Locks::builder(MemoryBackend::new()).namespace(self.target.namespace.as_str());
        Tasks::new(
            locks.ttl(Duration::from_secs(2)).timeout(RUN_TIMEOUT * 3).build().unwrap(),
            store,
        )
    }

    async fn work(&self, process: &Process, shutdown: impl Future<Output = ()>) {
        let (store, tools) =
            (Faulty::new(Arc::clone(self.store), process.clone()), process.clone());
        let worker = self.tasks(store).worker(&self.name).concurrency(1);
        worker.run(shutdown, move |task| converse(task, tools.clone())).await.unwrap();
    }

    /// Lets the task be suspended once for a turn and once for the approval.
    async fn talk(&self) -> Vec<Turn> {
        let (tasks, name) = (self.tasks(Arc::clone(self.store)), &self.name);
        for (topic, turns) in [("turn", &["Fly to Lisbon"][..]), ("approval/1", &["Thanks", "Bye"])]
        {
            while tasks.info(name).await.unwrap().unwrap().awaited_topics != [topic] {
                sleep(Duration::from_millis(100)).await;
            }
            for turn in turns {
                tasks.send(name, "turn", turn).await.unwrap();
            }
        }
        tasks.send(name, "approval/1", &true).await.unwrap();
        tasks.wait(name).await.unwrap()
    }

    /// Gives how many points the first worker has passed.
    async fn run(&self, stops_at: Option<usize>, thaws: bool) -> usize {
        let (tasks, name) = (self.tasks(Arc::clone(self.store)), &self.name);
        tasks.create(name, &()).await.unwrap();
        tasks.send(name, "turn", "Hello").await.unwrap();
        let old = Process { stops_at, ..Process::default() };
        let stops_at = thaws.then_some(MIDWAY);
        let (new, over) = (
            Process { stops_at, calls: Arc::clone(&old.calls), ..Process::default() },
            Pause::new(),
        );

        let first = async {
            let midway = async {
                tokio::select! { () = new.pause.reached() => {}, () = over.reached() => {} }
                old.pause.resume();
            };
            if old.stops_at.is_none() || thaws {
                self.work(&old, midway).await;
                new.pause.resume();
            } else {
                tokio::select! { () = self.work(&old, pending()) => {}, () = old.pause.reached() => {} }
            }
        };
        let second = async {
            if old.stops_at.is_some() {
                old.pause.reached().await;
                self.work(&new, over.reached()).await;
            }
        };
        let talk = async {
            let turns = self.talk().await;
            over.resume();
            over.pass().await;
            turns
        };
        let (turns, (), ()) = tokio::join!(talk, first, second);
        self.check(turns, &old).await;
        old.passed.load(SeqCst)
    }

    async fn check(&self, turns: Vec<Turn>, process: &Process) {
        let (tasks, name) = (self.tasks(Arc::clone(self.store)), &self.name);
        let said = Vec::from_iter(turns.iter().map(|turn| [&*turn.user, &*turn.agent]));
        let expected = [
            ["Hello", "model on Hello"],
            ["Fly to Lisbon", "airline on Lisbon"],
            ["Thanks", "model on Thanks"],
        ];
        assert_eq!(said, expected, "{name}");

        let mut steps = tasks.steps(name, &Query::all()).await.unwrap().items;
        steps.sort_by_key(|step| step.order);
        assert!(
            steps.iter().all(|step| matches!(step.state, StepState::Applied(_))),
            "{name}: {steps:?}"
        );
        let names = Vec::from_iter(steps.iter().map(|step| &*step.name)).join(" ");
        assert_eq!(
            names, "turn/0 model/0 turn/1 model/1 approve/1 book/1 turn/2 model/2 turn/3",
            "{name}"
        );
        let calls = process.calls.lock();
        let is_one_effect = |calls: &Vec<String>| calls.iter().all(|call| *call == calls[0]);
        assert!(calls.len() == 4 && calls.values().all(is_one_effect), "{name}: {calls:?}");
    }
}

run_on!(the_agent_survives_at_every_point as heavy: sqlite, redis, redis_cluster, etcd, postgres, mysql, mariadb);
async fn the_agent_survives_at_every_point(kind: Kind) {
    let target = &Target::shared(kind).await;
    let store = &target.store();
    let scenario = |name| Scenario { target, store, name };
    let points = scenario("undisturbed".to_owned()).run(None, false).await;
    // Four claims, of which the first is refused for its low token, 24 writes and four calls.
    assert_eq!(points, 2 * 32, "a point is not covered");
    let all = (0..points).flat_map(|point| [(point, false), (point, true)]);
    let check = async |(point, thaws)| {
        scenario(format!("point {point}, thaws {thaws}")).run(Some(point), thaws).await;
    };
    stream::iter(all).for_each_concurrent(SCENARIOS_AT_ONCE, check).await;
}
