//! The native half of the Python package, `leasehold._native`.
//!
//! All of leasehold's work runs on one thread that never calls Python. So no renewal waits for the
//! GIL, and the interpreter can end at any moment. Python starts an [`op::Op`] and waits for it.

mod bell;
mod calls;
mod client;
mod convert;
mod held;
mod host;
mod local;
mod logs;
mod op;
mod run;
mod settings;
mod tasks;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        bell::Bell,
        calls::{Call, Calls},
        client::Client,
        held::Held,
        host::{after_fork, before_fork},
        logs::{next_records, set_log_level},
        op::Op,
        run::Run,
        tasks::Tasks,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
