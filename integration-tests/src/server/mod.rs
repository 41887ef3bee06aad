//! One server's life cycle, the same in a container and as a local process.

mod container;
mod data_dir;
mod janitor;
mod process;
mod runtime;

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use self::container::Container;
pub use self::data_dir::DataDir;
use self::process::Process;
pub use self::runtime::Runtime;
use crate::wait::pause_in_wait_since;
use crate::{Port, programs};

/// Generous, because many servers may be starting at once on few cores.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Asking the container engine whether a server has exited costs more than a probe.
const ALIVE_INTERVAL: Duration = Duration::from_secs(1);

/// What to run.
#[derive(Debug)]
pub struct Spec {
    /// The name under which `scripts/images` prepares the image, such as `redis`.
    pub image: &'static str,
    /// The program's name in PATH.
    pub program: &'static str,
    /// Its arguments, which must make it stay in the foreground and bind to 127.0.0.1 only.
    pub args: Vec<String>,
    /// The ports that the arguments name. Clients connect to the first.
    pub ports: Vec<Port>,
    /// Its working directory, at the same path in a container. It runs as this directory's owner.
    pub data_dir: DataDir,
}

/// A server that ends when this is dropped, or when the test process ends in any way.
pub struct Server {
    // Declared first, so that the server ends before its ports and data go.
    instance: Mutex<Option<Instance>>,
    spec: Spec,
}

enum Instance {
    Container(Container),
    Process(Process),
}

impl Server {
    /// Starts the server and waits until it accepts connections.
    pub async fn start(spec: Spec) -> Self {
        let server = Self { instance: Mutex::new(None), spec };
        server.start_again().await;
        server
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.spec.ports[0].address()
    }

    /// The server's files.
    pub fn data_dir(&self) -> &Path {
        self.spec.data_dir.path()
    }

    /// A companion program, such as `redis-cli`, to be killed when its handle is dropped.
    ///
    /// It runs on the host under both runtimes, so that tests can signal it and read its output.
    pub fn tool(&self, name: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(programs::require(name));
        command.kill_on_drop(true);
        command
    }

    /// Stops the server from running. Its sockets stay open and its clock goes on.
    pub async fn pause(&self) {
        match self.instance.lock().await.as_mut().expect("pause needs a live server") {
            Instance::Container(container) => container.pause().await,
            Instance::Process(process) => process.pause().await,
        }
    }

    /// Undoes [`pause`](Self::pause).
    pub async fn resume(&self) {
        match self.instance.lock().await.as_mut().expect("resume needs a live server") {
            Instance::Container(container) => container.resume().await,
            Instance::Process(process) => process.resume(),
        }
    }

    /// Ends the server with SIGKILL, paused or not. Its ports and data stay reserved.
    pub async fn kill(&self) {
        let mut instance = self.instance.lock().await;
        if let Some(doomed) = instance.take() {
            // Removing a container is slow, and the test's other tasks must go on meanwhile.
            tokio::task::spawn_blocking(|| drop(doomed)).await.expect("kill the server");
        }
    }

    /// Starts a killed server on the same ports and data, and waits until it accepts connections.
    pub async fn start_again(&self) {
        let mut instance = self.instance.lock().await;
        assert!(instance.is_none(), "kill {} before starting it again", self.spec.program);
        *instance = Some(match Runtime::current().await {
            Runtime::Docker => Instance::Container(
                Container::start(&self.spec).await.unwrap_or_else(|reason| panic!("{reason}")),
            ),
            Runtime::Local => Instance::Process(Process::start(&self.spec)),
        });
        drop(instance);
        self.wait_until_ready(|| async { TcpStream::connect(self.address()).await.is_ok() }).await;
    }

    /// Polls `ready`, and fails with the server's log if the server exits or takes too long.
    pub async fn wait_until_ready<F: Future<Output = bool>>(&self, mut ready: impl FnMut() -> F) {
        let started = Instant::now();
        let mut seen_alive = started;
        while timeout(PROBE_TIMEOUT, ready()).await != Ok(true) {
            let mut has_exited = false;
            if seen_alive.elapsed() > ALIVE_INTERVAL {
                (has_exited, seen_alive) = (!self.is_alive().await, Instant::now());
            }
            if has_exited || started.elapsed() > START_TIMEOUT {
                let Spec { program, args, .. } = &self.spec;
                panic!("{program} {args:?} did not become ready. Its log:\n{}", self.log().await);
            }
            pause_in_wait_since(started).await;
        }
    }

    /// What the server has printed since it last started. Empty once it is killed.
    pub async fn log(&self) -> String {
        let bytes = match &*self.instance.lock().await {
            Some(Instance::Container(container)) => container.log().await,
            Some(Instance::Process(process)) => process.log(),
            None => Vec::new(),
        };
        String::from_utf8_lossy(&bytes).into_owned()
    }

    async fn is_alive(&self) -> bool {
        match &mut *self.instance.lock().await {
            Some(Instance::Container(container)) => container.exit_code().await.is_none(),
            Some(Instance::Process(process)) => process.is_alive(),
            None => false,
        }
    }
}
