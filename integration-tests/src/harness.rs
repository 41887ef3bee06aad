//! Runs a case once per kind of server, and fails it if it hangs or if any of its tasks panics.

use std::cell::RefCell;
use std::panic;
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::time::timeout;

use crate::scaled;

const CASE_TIMEOUT: Duration = Duration::from_secs(300);

type Panics = Arc<Mutex<Vec<String>>>;

thread_local! {
    /// The panics of the case that this thread works for.
    static PANICS: RefCell<Panics> = RefCell::default();
}

/// Makes a test of each case for each variant.
///
/// | call | tests |
/// |---|---|
/// | `run_on!(a, b: redis, etcd)` | `a::redis`, `a::etcd`, `b::redis`, `b::etcd`. Each case gets the [`Kind`](crate::Kind) with that id |
/// | `run_on!(a: small = bank(1), large = bank(9))` | `a::small`, `a::large`. The case gets the output of that future |
/// | `run_on!(a as one_thread: redis)` | `a::redis`, run by [`one_thread`] in place of [`two_threads`] |
/// | `run_on!(a as heavy: redis)` | `a::heavy::redis`, run by [`heavy`]. `scripts/test` picks these by their name |
#[macro_export]
macro_rules! run_on {
    ($($case:ident),+: $($variants:tt)+) => {
        $crate::run_on!($($case),+ as two_threads: $($variants)+);
    };
    ($case:ident, $($more:ident),+ as $runner:ident: $($variants:tt)+) => {
        $crate::run_on!($case as $runner: $($variants)+);
        $crate::run_on!($($more),+ as $runner: $($variants)+);
    };
    ($case:ident as heavy: $($variants:tt)+) => {
        mod $case {
            use super::*;

            $crate::run_on!(@module heavy, $case as heavy: $($variants)+);
        }
    };
    ($case:ident as $runner:ident: $($variants:tt)+) => {
        $crate::run_on!(@module $case, $case as $runner: $($variants)+);
    };
    (@module $module:ident, $case:ident as $runner:ident: $($variant:ident $(= $set_up:expr)?),+) => {
        mod $module {
            use super::*;

            $(#[test]
            fn $variant() {
                $crate::harness::$runner(async {
                    $case($crate::run_on!(@argument $variant $($set_up)?)).await
                });
            })+
        }
    };
    (@argument $variant:ident) => { $crate::Kind::from_id(stringify!($variant)) };
    (@argument $variant:ident $set_up:expr) => { $set_up.await };
}

/// The usual way to run a case.
pub fn two_threads(case: impl Future<Output = ()>) {
    run(Builder::new_multi_thread().worker_threads(2), case);
}

/// For cases in which no task may move between two polls.
pub fn one_thread(case: impl Future<Output = ()>) {
    run(&mut Builder::new_current_thread(), case);
}

/// For cases that use a whole core. They take turns, or they would starve the others' renewals.
pub fn heavy(case: impl Future<Output = ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    two_threads(case);
}

fn run(builder: &mut Builder, case: impl Future<Output = ()>) {
    record_panics();
    let panics = Panics::default();
    PANICS.set(Arc::clone(&panics));
    let for_workers = Arc::clone(&panics);
    builder.on_thread_start(move || PANICS.set(Arc::clone(&for_workers)));
    let runtime = builder.enable_all().build().expect("start a runtime");
    let case_timeout = CASE_TIMEOUT * scaled(1) as u32;
    runtime.block_on(async { timeout(case_timeout, case).await.expect("the case hangs") });
    drop(runtime);
    let first = panics.lock().first().cloned();
    assert_eq!(first, None, "a task panicked");
}

/// tokio swallows the panic of a task that nobody awaits, such as a client's background work.
fn record_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let _ = PANICS.try_with(|panics| panics.borrow().lock().push(panic.to_string()));
            report(panic);
        }));
    });
}
