//! Handles across threads and runtimes.

use futures_util::FutureExt;
use leasehold::{
    Acquire, Batch, Error, Fence, Fenced, Guard, Locks, MemoryBackend, MemoryStore, ReadOnly,
    Store, Unfenced,
};
use leasehold_conformance::fault::{Fault, Op};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use crate::rig::{JOB, Rig, assert_invalid, ms};

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

const _: () = {
    const fn shareable<T: Clone + Send + Sync + 'static>() {}
    shareable::<(Locks, Acquire, Guard, Fence, Error, Batch, MemoryBackend)>();
    shareable::<Fenced<std::sync::Arc<dyn Store>>>();
    shareable::<(Fenced<MemoryStore, ReadOnly>, Unfenced<MemoryStore>)>();
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_future_can_be_spawned() {
    let rig = Rig::new();
    let task = tokio::spawn(async move {
        let handle = rig.locks.lock(JOB).ttl(ms(60_000)).claim(&rig.store).await?;
        let guard = handle.guard().unwrap();
        guard.claim(&rig.sound_store).await?.put("key", "value").await?;
        let value = handle.run(handle.get("key")).await??;
        handle.release().await?;
        guard.lost().await;
        rig.locks.flush().await.map(|()| value)
    });
    assert_eq!(task.await.unwrap().unwrap().unwrap(), b"value");
}

#[test]
fn after_its_runtime_has_shut_down_a_dropped_lease_expires() {
    let (rig, first) = (Rig::new(), runtime());
    let guard = first.block_on(rig.locks.lock(JOB).ttl(ms(500)).into_future()).unwrap();
    rig.faults.once(Op::Acquire, Fault::Hang);
    let mut under_way = rig.locks.lock(JOB).into_future();
    assert!(first.block_on(async { (&mut under_way).now_or_never() }).is_none());

    drop(first);
    drop((guard, under_way));
    let successor = runtime().block_on(rig.locks.lock(JOB).wait(ms(30_000)).into_future());
    assert!(successor.unwrap().token().get() > 1);
}

#[test]
fn a_hold_is_renewed_after_the_runtime_of_an_earlier_hold_has_shut_down() {
    let (rig, first, second) = (Rig::new(), runtime(), runtime());
    let _earlier = first.block_on(rig.locks.lock("earlier").into_future()).unwrap();
    let guard = second.block_on(rig.locks.lock(JOB).into_future()).unwrap();
    drop(first);

    second.block_on(async {
        let renewed = async {
            while rig.faults.sent(Op::Renew).is_empty() {
                sleep(ms(10)).await;
            }
        };
        timeout(ms(30_000), guard.run(renewed)).await.unwrap().unwrap();
    });
}

#[test]
fn acquiring_outside_a_runtime_is_an_error() {
    let result = Rig::new().locks.lock(JOB).into_future().now_or_never().unwrap();
    assert_invalid(result, "tokio runtime", "call it inside one");
}
