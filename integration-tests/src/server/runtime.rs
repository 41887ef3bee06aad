//! The choice between containers and local processes.

use std::time::Duration;

use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::{Container, DataDir, Spec, janitor};
use crate::wait::pause_in_wait_since;
use crate::{Port, background, programs};

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// Succeeds if the container can write to our directory and sees our UDP port `$1`, in hex.
const PROBE: &str = r#"
    : > probe || exit
    while read -r _ address _; do
        case $address in *:"$1") exit 0;; esac
    done < /proc/net/udp
    exit 1
"#;

/// How this test process runs its servers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Runtime {
    /// In containers.
    Docker,
    /// As child processes.
    Local,
}

impl Runtime {
    /// What `LEASEHOLD_TEST_RUNTIME` names, or else containers if they work here.
    pub async fn current() -> Self {
        static CHOICE: OnceCell<Runtime> = OnceCell::const_new();
        *CHOICE.get_or_init(|| background::run(Self::choose())).await
    }

    async fn choose() -> Self {
        let own_binaries = programs::server_directory().is_some();
        match std::env::var("LEASEHOLD_TEST_RUNTIME").unwrap_or_default().as_str() {
            "local" => Self::Local,
            "" if own_binaries => Self::Local,
            "" => match probe_engine().await {
                Ok(()) => Self::Docker,
                Err(reason) => {
                    eprintln!("running servers as local processes: {reason}");
                    janitor::expect_no_containers();
                    Self::Local
                }
            },
            "docker" => {
                assert!(!own_binaries, "LEASEHOLD_TEST_BIN needs LEASEHOLD_TEST_RUNTIME=local");
                if let Err(reason) = probe_engine().await {
                    panic!("LEASEHOLD_TEST_RUNTIME=docker, but: {reason}");
                }
                Self::Docker
            }
            other => panic!("LEASEHOLD_TEST_RUNTIME={other}: use `docker` or `local`"),
        }
    }
}

/// Rootless, remote and virtualised engines accept host networking, but their host is not ours.
async fn probe_engine() -> Result<(), String> {
    let docker = programs::find("docker").ok_or("there is no docker command")?;
    let port = Port::reserve();
    let spec = Spec {
        image: "redis",
        program: "sh",
        args: ["-c", PROBE, "sh", &format!("{:04X}", port.number())].map(String::from).into(),
        ports: vec![port],
        data_dir: DataDir::create(),
    };
    let probe = async {
        let container = Container::start(&spec).await?;
        let started = Instant::now();
        let exit_code = loop {
            match container.exit_code().await {
                Some(code) => break code,
                None => pause_in_wait_since(started).await,
            }
        };
        if exit_code != 0 {
            return Err("containers cannot share this host's network and files".into());
        }
        // The janitor has only the command, which may be set up for another engine.
        match Command::new(docker).args(["inspect", &container.id()]).output().await {
            Ok(output) if output.status.success() => Ok(()),
            _ => Err("the docker command uses another engine: set DOCKER_HOST".into()),
        }
    };
    timeout(PROBE_TIMEOUT, probe).await.unwrap_or_else(|_| Err("the engine does not answer".into()))
}
