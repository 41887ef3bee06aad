//! The thread that does this process's work.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use pyo3::pyfunction;
use tokio::runtime::{Builder, Handle};

use crate::logs::Records;

/// How long a fork waits for the thread, and the thread for a fork.
const FORK_LIMIT: Duration = Duration::from_secs(1);

/// Locked only under the GIL, so no fork finds it locked.
static HOST: Mutex<Option<&'static Host>> = Mutex::new(None);

/// A forked child inherits its parent's without the thread, and makes its own.
pub struct Host {
    pid: u32,
    pub runtime: Handle,
    pub records: Arc<Records>,
    /// Dropping it ends a pause.
    pause: Mutex<Option<mpsc::Sender<()>>>,
}

impl Host {
    pub fn get() -> Result<&'static Self> {
        let mut host = HOST.lock();
        match host.filter(|host| host.is_ours()) {
            Some(host) => Ok(host),
            None => Ok(*host.insert(Box::leak(Box::new(Self::start()?)))),
        }
    }

    pub fn is_ours(&self) -> bool {
        self.pid == std::process::id()
    }

    fn start() -> Result<Self> {
        let cannot = |error| {
            Error::new(ErrorKind::Unavailable, format!("cannot start leasehold's thread: {error}"))
        };
        // An idle thread, left from looking up a name, could wait in parking_lot's table during a fork.
        let mut runtime = Builder::new_current_thread();
        let runtime =
            runtime.thread_keep_alive(Duration::ZERO).enable_all().build().map_err(cannot)?;
        let (handle, records) = (runtime.handle().clone(), Arc::<Records>::default());
        let subscriber = Records::subscriber(Arc::clone(&records));
        let run = move || {
            tracing::subscriber::with_default(subscriber, || {
                runtime.block_on(std::future::pending::<()>());
            });
        };
        std::thread::Builder::new().name("leasehold".to_owned()).spawn(run).map_err(cannot)?;
        Ok(Self { pid: std::process::id(), runtime: handle, records, pause: Mutex::default() })
    }

    fn running() -> Option<&'static Self> {
        HOST.lock().filter(|host| host.is_ours())
    }
}

/// Holds the thread between two tasks, so that the child inherits no mutex in a locked state.
#[pyfunction]
pub fn before_fork() {
    let Some(host) = Host::running() else { return };
    let ((has_paused, paused), (pause, resumed)) = (mpsc::channel(), mpsc::channel());
    *host.pause.lock() = Some(pause);
    host.runtime.spawn(async move {
        let _ = has_paused.send(());
        let _ = resumed.recv_timeout(FORK_LIMIT);
    });
    let _ = paused.recv_timeout(FORK_LIMIT);
}

/// In the parent: lets the thread go on.
#[pyfunction]
pub fn after_fork() {
    Host::running().inspect(|host| drop(host.pause.lock().take()));
}
