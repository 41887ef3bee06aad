//! The fixtures' own tokio runtime.
//!
//! A test's runtime ends with that test, and the test may block it or pause its clock. Servers
//! have to keep working through all three.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("fixtures")
        .enable_all()
        .build()
        .expect("start the fixtures' runtime")
});

/// Runs `work` there. If it panics, the calling test fails with the same message.
pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    RUNTIME.spawn(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
