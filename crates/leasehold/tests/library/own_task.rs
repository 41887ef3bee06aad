//! Work in a task of its own.

use std::future::pending;
use std::sync::Arc;

use futures_util::FutureExt;
use leasehold::Result;
use leasehold::adapter::in_own_task;
use tokio::sync::{Mutex, oneshot};
use tokio::time::timeout;

use crate::rig::ms;
use crate::runtimes::runtime;

#[tokio::test(start_paused = true)]
async fn work_goes_on_while_its_caller_is_not_polled() {
    let (done, on_done) = oneshot::channel();
    let mut caller = in_own_task(async { Ok(done.send(()).is_ok()) }).boxed();
    assert!(caller.as_mut().now_or_never().is_none());
    timeout(ms(100), on_done).await.unwrap().unwrap();
    assert!(caller.await.unwrap());
}

#[test]
fn dropped_work_lets_go_at_once_even_if_its_runtime_then_idles() {
    let (lock, idle) = (Arc::new(Mutex::new(())), runtime());
    let ((locked, on_locked), shared) = (oneshot::channel(), Arc::clone(&lock));
    let work = async move {
        let _held = shared.lock().await;
        locked.send(()).unwrap();
        pending::<Result<()>>().await
    };
    idle.block_on(async {
        tokio::select! { _ = in_own_task(work) => unreachable!(), _ = on_locked => {} }
    });
    assert!(lock.try_lock().is_ok());
}
