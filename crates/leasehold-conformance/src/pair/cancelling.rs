//! An operator cancels a task that others wait to resume.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::adapter::async_trait;
use leasehold::{Guard, Locks, Result, Resume, Store, Tasks};
use tokio::time::sleep;

use super::Setup;
use crate::fault::{Call, Faulty, Hook, Reply};
use crate::support::soon;

/// Cancels through `operator`, given the holder's guard, while three wait to resume the task.
async fn assert_no_waiter_runs(setup: &Setup, operator: impl FnOnce(Guard) -> Arc<dyn Store>) {
    let Setup { leases, data } = setup;
    let tasks = Tasks::new(leases.locks.clone(), Arc::clone(&data.store));
    let Resume::Running(holder) = tasks.resume("order").await.unwrap() else { panic!("not new") };
    let operator = operator(holder.data().guard().unwrap().clone());
    let cancel = async {
        leases.await_waiters("order", 3).await;
        assert!(Tasks::new(leases.locks.clone(), operator).cancel("order").await.unwrap());
    };
    let resume = async |_| match tasks.resume("order").await.unwrap() {
        Resume::Cancelled => {}
        other => panic!("a waiter found {other:?}"),
    };
    soon("the waiters return", async { tokio::join!(join_all((0..3).map(resume)), cancel) }).await;
    leases.await_all_free().await;
}

pub async fn a_cancel_hands_the_task_to_no_waiter(setup: Setup) {
    assert_no_waiter_runs(&setup, |_| Arc::clone(&setup.data.store)).await;
}

/// Before each write, the holder lets go, and the waiters get as far as they can.
#[derive(Debug)]
struct HolderLetsGo(Guard, Locks);

#[async_trait]
impl Hook for HolderLetsGo {
    async fn send(&self, call: Call) -> Result<Reply> {
        let (Some(fence), Some(_)) = (call.fence(), call.write()) else { return call.send().await };
        let _ = self.0.release().await;
        soon("the waiters are behind the operator", async {
            loop {
                let holders = self.1.status("order").await.unwrap().map(|lock| lock.holders);
                if holders.into_iter().flatten().any(|it| it.token == Some(fence.token())) {
                    break;
                }
                sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
        call.send().await
    }
}

pub async fn no_waiter_runs_though_the_holder_lets_go_during_a_cancel(setup: Setup) {
    let operator = |holder| -> Arc<dyn Store> {
        let hook = HolderLetsGo(holder, setup.leases.locks.clone());
        Arc::new(Faulty::new(Arc::clone(&setup.data.store), hook).without_optional_methods())
    };
    assert_no_waiter_runs(&setup, operator).await;
}
