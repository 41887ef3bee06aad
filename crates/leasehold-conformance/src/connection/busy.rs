//! Connections that go silent under load, again and again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::Result;
use tokio::time::{sleep, timeout};

use super::RECOVERY;
use crate::proxy::Proxy;
use crate::support::eventually;

/// More than an adapter has connections.
pub(super) const CALLERS: usize = 16;
const SILENCES: usize = 4;
/// Leaves processor time for other tests.
const PAUSE: Duration = Duration::from_millis(20);

/// Repeats `work` for each caller's number. None may fail, and all must go on after each silence.
pub(super) async fn silence_repeatedly(proxy: &Proxy, work: impl AsyncFn(usize) -> Result<()>) {
    let rounds = [const { AtomicUsize::new(0) }; CALLERS];
    let callers = join_all(rounds.iter().enumerate().map(async |(caller, rounds)| {
        loop {
            work(caller).await.unwrap();
            rounds.fetch_add(1, Relaxed);
            sleep(PAUSE).await;
        }
    }));
    let all_go_on = async || {
        let goals = rounds.each_ref().map(|rounds| rounds.load(Relaxed) + 5);
        let reached = async || rounds.iter().zip(goals).all(|(it, goal)| it.load(Relaxed) >= goal);
        let going_on = timeout(RECOVERY, eventually("all callers go on", reached)).await;
        going_on.unwrap_or_else(|_| panic!("some caller is stuck after {RECOVERY:?}"));
    };
    let silences = async {
        all_go_on().await;
        for _ in 0..SILENCES {
            let before = proxy.total_connections();
            proxy.silence();
            all_go_on().await;
            assert!(proxy.total_connections() > before, "the client goes around the proxy");
        }
        // The oldest have had time to be used again, and to be found out.
        let is_closed = async || {
            proxy.connections().iter().filter(|it| it.is_silent() && it.is_open()).count()
                < SILENCES
        };
        eventually("the client closes its silent connections", is_closed).await;
    };
    tokio::select! {
        biased;
        () = silences => {}
        _ = callers => {}
    }
}
