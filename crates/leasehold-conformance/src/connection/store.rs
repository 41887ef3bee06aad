//! The cases of a store. Leases come from the memory backend.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::{Fenced, Locks, MemoryBackend, Result, Resume, StepError, Store, Tasks};
use tokio::time::sleep;

use super::busy::{CALLERS, silence_repeatedly};
use super::{FAR, Server, Setup, assert_turned_away};
use crate::backend::LONG_TTL;

const JOB: &str = "job";
/// Enough to outlast the buffers of both sockets.
const LARGE_BYTES: usize = 6 << 20;

impl<S: Server<Client: Store>> Setup<S> {
    fn leases(&self) -> Locks {
        let builder = Locks::builder(MemoryBackend::new()).namespace(self.namespace.as_str());
        builder.ttl(LONG_TTL).build().unwrap()
    }

    fn store(&self) -> Arc<S::Client> {
        Arc::new(self.client())
    }

    /// A name for each caller, all claimed at once, so that a pool opens all its connections.
    async fn claim_many<T: Store + Clone>(&self, store: &T) -> Result<Vec<Fenced<T>>> {
        let locks = self.leases();
        try_join_all((0..CALLERS).map(|caller| locks.lock(format!("many/{caller}")).claim(store)))
            .await
    }
}

async fn write_and_read<T: Store>(data: &Fenced<T>) -> Result<()> {
    let value = rand::random::<u64>().to_be_bytes();
    data.put("key", value).await?;
    assert_eq!(data.get("key").await?, Some(value.into()));
    Ok(())
}

pub async fn a_step_is_recorded_though_idle_connections_are_forgotten<S: Server<Client: Store>>(
    setup: Setup<S>,
) {
    const IDLE: Duration = Duration::from_millis(500);
    let store = setup.store();
    drop(setup.claim_many(&store).await.unwrap());
    let tasks = Tasks::new(setup.leases(), store);
    let Resume::Running(task) = tasks.resume(JOB).await.unwrap() else { panic!("it is new") };

    setup.proxy.forget_idle(IDLE);
    // A driver may trust a connection that has been idle only briefly, and test one after longer.
    for (step, takes) in [("short", IDLE * 3 / 2), ("long", IDLE * 4)] {
        let effect = |_| async {
            sleep(takes).await;
            Ok::<_, StepError>(())
        };
        task.step(step, &()).run(effect).await.unwrap();
    }
    // Unlike a step's result, this has only one timeout to find a connection that works.
    sleep(IDLE * 4).await;
    task.finish(&()).await.unwrap();
}

pub async fn writing_goes_on_each_time_that_busy_connections_go_silent<S: Server<Client: Store>>(
    setup: Setup<S>,
) {
    let handles = setup.claim_many(&setup.store()).await.unwrap();
    silence_repeatedly(&setup.proxy, async |caller| write_and_read(&handles[caller]).await).await;
}

pub async fn writing_goes_on_at_whichever_packet_a_connection_goes_silent<
    S: Server<Client: Store>,
>(
    setup: Setup<S>,
) {
    let locks = setup.leases();
    let update = async |store, name: &str| {
        write_and_read(&locks.lock(name).claim(&Arc::new(store)).await?).await
    };
    setup.silence_at_each_packet(update).await;
}

pub async fn a_crowd_writes_to_a_distant_server<S: Server<Client: Store>>(setup: Setup<S>) {
    setup.proxy.delay(FAR);
    let handles = setup.claim_many(&setup.store()).await.unwrap();
    try_join_all(handles.iter().map(write_and_read)).await.unwrap();
}

pub async fn what_was_written_over_a_slow_link_can_be_read_over_it<S: Server<Client: Store>>(
    setup: Setup<S>,
) {
    let store = setup.store();
    let data = setup.leases().lock(JOB).claim(&store).await.unwrap();
    let value = vec![7; store.limits().value_bytes.min(LARGE_BYTES)];
    // Longer than the first attempt of a read, which cannot know the size.
    setup.proxy.throttle((value.len() * 2 / 5) as u32);
    data.put("key", value.clone()).await.unwrap();
    assert!(data.get("key").await.unwrap() == Some(value));
}

pub async fn work_goes_on_while_the_server_refuses_new_connections<S: Server<Client: Store>>(
    setup: Setup<S>,
) {
    let (store, newcomer, locks) = (setup.store(), setup.store(), setup.leases());
    let data = locks.lock(JOB).claim(&store).await.unwrap();

    let reason = setup.server.refuse_connections(&setup.proxy).await;
    let handles = setup.claim_many(&store).await.unwrap();
    try_join_all(handles.iter().map(write_and_read)).await.unwrap();
    assert_turned_away(locks.lock("other").claim(&newcomer).await, reason);
    write_and_read(&data).await.unwrap();

    setup.server.accept_connections(&setup.proxy).await;
    write_and_read(&locks.lock("another").claim(&newcomer).await.unwrap()).await.unwrap();
}

pub async fn a_replica_answers_no_fenced_read_and_the_client_comes_back<
    S: Server<Client: Store>,
>(
    setup: Setup<S>,
) {
    let data = setup.leases().lock(JOB).claim(&setup.store()).await.unwrap();
    write_and_read(&data).await.unwrap();
    // A replica that lags would show an old value, and pass a holder that has been replaced.
    setup.assert_refused_by_a_replica(data.get("key")).await;
    write_and_read(&data).await.unwrap();
}

pub async fn a_replica_takes_no_write_and_the_client_comes_back<S: Server<Client: Store>>(
    setup: Setup<S>,
) {
    let (store, locks) = (setup.store(), setup.leases());
    let handles = setup.claim_many(&store).await.unwrap();
    let claims = (0..CALLERS).map(|caller| locks.lock(format!("new/{caller}")).claim(&store));
    setup.assert_refused_by_a_replica(try_join_all(claims)).await;
    try_join_all(handles.iter().map(write_and_read)).await.unwrap();
}
