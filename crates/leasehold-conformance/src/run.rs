//! The runtimes that cases run on.

use std::time::Duration;

use tokio::runtime::Builder;

const CASE_TIMEOUT: Duration = Duration::from_secs(120);

pub fn one_thread(test: impl Future<Output = ()>) {
    Builder::new_current_thread().enable_all().build().unwrap().block_on(test);
}

pub fn two_threads(test: impl Future<Output = ()>) {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap().block_on(test);
}

/// Turns a hang into a failure.
pub async fn bounded(case: impl Future<Output = ()>) {
    tokio::time::timeout(CASE_TIMEOUT, case).await.expect("the case hangs");
}
