//! Runs a story once per kind of server, and fails it if any of its tasks panics.

use std::sync::Once;
use std::time::Duration;
use std::{panic, thread};

use integration_tests::unique;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::time::timeout;

/// Includes the wait for a turn among the heavy stories.
const STORY_LIMIT: Duration = Duration::from_secs(360);

/// The thread's name and the message of every panic so far.
static PANICS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

/// `run_on!(story: redis, etcd)` makes the tests `story::redis` and `story::etcd`.
macro_rules! run_on {
    ($story:ident: $($kind:ident),+) => {
        mod $story {
            $(
                #[test]
                fn $kind() {
                    $crate::support::run(super::$story($crate::support::run_on!(@$kind)));
                }
            )+
        }
    };
    (@redis) => { $crate::support::Kind::Redis };
    (@redis_cluster) => { $crate::support::Kind::RedisCluster };
    (@etcd) => { $crate::support::Kind::Etcd };
    (@sqlite) => { $crate::support::Kind::Sqlite };
}
pub(crate) use run_on;

/// tokio swallows the panic of a task that nobody awaits, such as a client's background work.
pub fn run(story: impl Future<Output = ()>) {
    record_panics();
    let name = unique("story");
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).thread_name(&name).enable_all().build().unwrap();
    runtime.block_on(async { timeout(STORY_LIMIT, story).await.expect("the story hangs") });
    drop(runtime);
    let panic = PANICS.lock().iter().find(|(thread, _)| *thread == name).cloned();
    assert_eq!(panic, None, "a task panicked");
}

fn record_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let thread = thread::current().name().unwrap_or_default().to_owned();
            PANICS.lock().push((thread, panic.to_string()));
            report(panic);
        }));
    });
}
