//! Where a case runs, and how large it is.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Etcd, Postgres, Proxy, Redis, unique};
use leasehold::{Locks, Name, Namespace, Query, StepState, Store, Tasks, Unfenced};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

pub type AnyStore = Arc<dyn Store>;

pub const LOOPBACK: Duration = Duration::ZERO;
pub const NEARBY: Duration = Duration::from_millis(20);
/// The longest round trip for which the promise is made.
pub const FAR: Duration = Duration::from_millis(80);
const SCALE: &str = "LEASEHOLD_LOAD_SCALE";
/// Only ends a case that hangs. It includes the wait for a turn.
const CASE_LIMIT: Duration = Duration::from_secs(300);

/// `on_every_store!(case)` makes the tests `case::redis`, `case::etcd` and so on.
macro_rules! on_every_store {
    ($case:ident) => {
        mod $case {
            $crate::site::on_every_store!(
                $case: redis Redis, etcd Etcd, postgres Postgres, sqlite Sqlite
            );
        }
    };
    ($case:ident: $($test:ident $kind:ident),+) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            $crate::site::run(super::$case($crate::site::Kind::$kind)).await;
        }
    )+};
}
pub(crate) use on_every_store;

pub async fn run(case: impl Future<Output = ()>) {
    let limit = CASE_LIMIT * scaled(1) as u32;
    tokio::time::timeout(limit, case).await.expect("the case hangs");
}

pub fn scaled(count: usize) -> usize {
    let Ok(text) = std::env::var(SCALE) else { return count };
    let scale = text.parse::<usize>().ok().filter(|scale| (1..=100).contains(scale));
    count * scale.unwrap_or_else(|| panic!("{SCALE} is {text:?}: use a whole number from 1 to 100"))
}

/// For cases that use a whole core. Together they would starve the servers, which is a fault.
pub async fn take_the_processor() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::const_new(());
    TURN.lock().await
}

/// Runs all `calls` at once, each in a task of its own. None may fail.
pub async fn all_succeed<T, F>(calls: impl IntoIterator<Item = F>) -> Vec<T>
where
    T: Debug + Send + 'static,
    F: Future<Output = leasehold::Result<T>> + Send + 'static,
{
    let ended = join_all(calls.into_iter().map(tokio::spawn)).await;
    let results = Vec::from_iter(ended.into_iter().map(Result::unwrap));
    let errors = Vec::from_iter(results.iter().filter_map(|result| result.as_ref().err()));
    if let Some(first) = errors.first() {
        panic!("{} of {} callers failed, the first with {first:?}", errors.len(), results.len());
    }
    results.into_iter().flatten().collect()
}

#[derive(Clone, Copy)]
pub enum Kind {
    Redis,
    Etcd,
    /// With leases from Redis.
    Postgres,
    /// Never at a distance.
    Sqlite,
}

#[derive(Clone)]
pub struct Urls {
    pub backend: String,
    pub store: String,
}

/// A new namespace on shared servers.
pub struct Site {
    pub namespace: String,
    pub folder: TempDir,
    pub direct: Urls,
    pub distant: Urls,
    _proxies: Vec<Proxy>,
}

impl Site {
    pub async fn new(kind: Kind, round_trip: Duration) -> Self {
        let (folder, mut proxies) = (TempDir::new().unwrap(), Vec::new());
        let mut route = async |server, url: String| {
            if round_trip == LOOPBACK {
                return [url.clone(), url];
            }
            let proxy = Proxy::start(server).await;
            proxy.delay(round_trip);
            let distant = url.replace(&server.to_string(), &proxy.address().to_string());
            assert_ne!(distant, url, "the URL does not name the server's address");
            proxies.push(proxy);
            [url, distant]
        };
        let file = |name| [(); 2].map(|()| format!("sqlite:{}/{name}", folder.path().display()));
        let backend = match kind {
            Kind::Redis | Kind::Postgres => {
                let redis = Redis::shared().await;
                route(redis.address(), redis.url()).await
            }
            Kind::Etcd => {
                let etcd = Etcd::shared().await;
                route(etcd.address(), etcd.url()).await
            }
            Kind::Sqlite => file("leases.db"),
        };
        let store = match kind {
            Kind::Redis | Kind::Etcd => backend.clone(),
            Kind::Postgres => {
                let postgres = Postgres::shared().await;
                route(postgres.address(), postgres.database().url()).await
            }
            Kind::Sqlite => file("data.db"),
        };
        let [direct, distant] =
            [0, 1].map(|way| Urls { backend: backend[way].clone(), store: store[way].clone() });
        Self { namespace: unique("load"), folder, direct, distant, _proxies: proxies }
    }

    /// A new client at the site's distance.
    pub fn locks(&self) -> Locks {
        self.locks_at(&self.distant)
    }

    /// New connections at the site's distance.
    pub fn store(&self) -> AnyStore {
        leasehold_connect::store(&self.distant.store).unwrap()
    }

    pub fn direct_store(&self) -> AnyStore {
        leasehold_connect::store(&self.direct.store).unwrap()
    }

    fn locks_at(&self, urls: &Urls) -> Locks {
        let backend = leasehold_connect::backend(&urls.backend).unwrap();
        Locks::builder(backend).namespace(&self.namespace).build().unwrap()
    }

    pub fn observer(&self) -> Observer {
        let store = self.direct_store();
        let tasks = Tasks::new(self.locks_at(&self.direct), store.clone());
        Observer { namespace: Namespace::new(&self.namespace).unwrap(), store, tasks }
    }
}

/// Reads what a case has left in the store.
pub struct Observer {
    namespace: Namespace,
    store: AnyStore,
    pub tasks: Tasks<AnyStore>,
}

impl Observer {
    pub fn data(&self, name: &str) -> Unfenced<AnyStore> {
        Unfenced::new(self.store.clone(), self.namespace.clone(), Name::new(name).unwrap())
    }

    pub async fn text(&self, name: &str, key: &str) -> Option<String> {
        self.data(name).get(key).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
    }

    /// The name and result of each step of `task`. All must have one.
    pub async fn results(&self, task: &str) -> Vec<(String, leasehold::Json)> {
        let (mut results, mut next) = (Vec::new(), Some(Query::all().size(1000)));
        while let Some(query) = next {
            let page = self.tasks.steps(task, &query).await.unwrap();
            results.extend(page.items.into_iter().map(|step| match step.state {
                StepState::Applied(result) => (step.name, result),
                other => panic!("{} of {task} is {other:?}", step.name),
            }));
            next = page.next;
        }
        results
    }
}
