//! The cases of a backend.

use std::time::Duration;

use leasehold::{Backend, Guard, Locks};
use tokio::time::{Instant, timeout};

use super::busy::silence_repeatedly;
use super::{FAR, RECOVERY, Server, Setup, assert_turned_away};
use crate::backend::{LONG_TTL, Waiter};
use crate::support::eventually;

const JOB: &str = "job";
/// Lasts through a request that fails after its whole timeout.
const OUTAGE_TTL: Duration = Duration::from_secs(20);

impl<S: Server<Client: Backend>> Setup<S> {
    fn locks_on(&self, backend: S::Client) -> Locks {
        Locks::builder(backend).namespace(self.namespace.as_str()).build().unwrap()
    }

    fn locks(&self) -> Locks {
        self.locks_on(self.client())
    }
}

/// Waits for a renewal that was sent after this call.
async fn until_renewed(guard: &Guard) {
    let renewed = Instant::now() + guard.ttl();
    eventually("the lease is renewed", async || {
        guard.check().unwrap();
        Instant::now() + guard.remaining() > renewed
    })
    .await;
}

async fn until_one_waits(locks: &Locks) {
    let one_waits = async || locks.status(JOB).await.unwrap().is_some_and(|it| it.waiters == 1);
    eventually("one waits", one_waits).await;
}

pub async fn a_lease_outlives_connections_that_are_forgotten_when_idle<
    S: Server<Client: Backend>,
>(
    setup: Setup<S>,
) {
    // Less than the time between two renewals.
    setup.proxy.forget_idle(Duration::from_secs(1));
    let guard = setup.locks().lock(JOB).await.unwrap();
    until_renewed(&guard).await;
    until_renewed(&guard).await;
    guard.release().await.unwrap();
}

pub async fn a_waiter_is_woken_though_its_connections_have_gone_silent<
    S: Server<Client: Backend>,
>(
    setup: Setup<S>,
) {
    let locks = setup.locks();
    let guard = locks.lock(JOB).ttl(LONG_TTL).await.unwrap();
    let waiter = Waiter::spawn(setup.locks().lock(JOB).ttl(LONG_TTL));
    until_one_waits(&locks).await;
    setup.proxy.until_quiet().await;

    setup.proxy.silence();
    guard.release().await.unwrap();
    let granted = timeout(RECOVERY, waiter.granted()).await.expect("the waiter is woken");
    assert!(granted.token() > guard.token());
}

pub async fn locking_goes_on_each_time_that_busy_connections_go_silent<
    S: Server<Client: Backend>,
>(
    setup: Setup<S>,
) {
    let locks = setup.locks();
    let held = locks.lock(JOB).await.unwrap();
    // In pairs, so that some wait.
    let cycle = async |caller| locks.lock(format!("pair/{}", caller / 2)).await?.release().await;
    silence_repeatedly(&setup.proxy, cycle).await;
    held.release().await.unwrap();
}

pub async fn locking_goes_on_at_whichever_packet_a_connection_goes_silent<
    S: Server<Client: Backend>,
>(
    setup: Setup<S>,
) {
    let cycle =
        async |backend, name: &str| setup.locks_on(backend).lock(name).await?.release().await;
    setup.silence_at_each_packet(cycle).await;
}

pub async fn a_lock_is_handed_over_on_a_distant_server<S: Server<Client: Backend>>(
    setup: Setup<S>,
) {
    setup.proxy.delay(FAR);
    let locks = setup.locks();
    let guard = locks.lock(JOB).await.unwrap();
    let waiter = Waiter::spawn(setup.locks().lock(JOB));
    until_one_waits(&locks).await;
    until_renewed(&guard).await;
    guard.release().await.unwrap();
    waiter.granted().await.release().await.unwrap();
}

pub async fn a_lease_lasts_while_the_server_refuses_new_connections<S: Server<Client: Backend>>(
    setup: Setup<S>,
) {
    let (locks, newcomer) = (setup.locks(), setup.locks());
    let guard = locks.lock(JOB).await.unwrap();

    let reason = setup.server.refuse_connections(&setup.proxy).await;
    let (turned_away, ()) =
        tokio::join!(newcomer.lock("other").wait(Duration::ZERO), until_renewed(&guard));
    assert_turned_away(turned_away, reason);
    guard.release().await.unwrap();
    locks.lock("another").await.unwrap().release().await.unwrap();

    setup.server.accept_connections(&setup.proxy).await;
    newcomer.lock(JOB).await.unwrap().release().await.unwrap();
}

pub async fn a_holder_comes_back_from_a_replica_with_its_lease<S: Server<Client: Backend>>(
    setup: Setup<S>,
) {
    let locks = setup.locks();
    let guard = locks.lock(JOB).ttl(OUTAGE_TTL).await.unwrap();
    setup.assert_refused_by_a_replica(locks.lock("other").wait(Duration::ZERO)).await;
    locks.lock("another").await.unwrap().release().await.unwrap();
    until_renewed(&guard).await;
    guard.release().await.unwrap();
}
