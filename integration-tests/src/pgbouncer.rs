//! PgBouncer in transaction mode.

use std::net::SocketAddr;

use tokio::sync::OnceCell;

use crate::postgres::OWNER;
use crate::{DataDir, Port, Postgres, Server, Spec, background};

/// The mode in which a client has no session of its own. Round robin moves it to another as often as
/// possible, to expose session state.
const TRANSACTION_MODE: &str = "pool_mode = transaction\nserver_round_robin = 1\n";
/// Many tests at once use it, and the sessions of finished tests' databases would fill the server.
const SHARED_SETTINGS: &str =
    "max_client_conn = 400\ndefault_pool_size = 40\nserver_idle_timeout = 5\n";

/// A PgBouncer before every database of one server, for their owner: see
/// [`Database::via`](crate::Database::via).
pub struct PgBouncer(Server);

impl PgBouncer {
    /// This test binary's PgBouncer, before [`Postgres::shared`].
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<PgBouncer> = OnceCell::const_new();
        let start = async {
            let postgres = Postgres::shared().await;
            Self::launch(
                postgres,
                postgres.address(),
                &[TRANSACTION_MODE, SHARED_SETTINGS].concat(),
            )
            .await
        };
        SHARED.get_or_init(|| background::run(start)).await
    }

    /// A private one.
    pub async fn start(postgres: &Postgres) -> Self {
        Self::start_before(postgres, postgres.address(), "").await
    }

    /// A private one before `server`, which has the accounts of `postgres`, with more lines of settings.
    pub async fn start_before(postgres: &Postgres, server: SocketAddr, settings: &str) -> Self {
        Self::launch(postgres, server, &[TRANSACTION_MODE, settings].concat()).await
    }

    /// A private one with PgBouncer's defaults, and these lines of settings.
    pub async fn start_with(postgres: &Postgres, settings: &str) -> Self {
        Self::launch(postgres, postgres.address(), settings).await
    }

    async fn launch(postgres: &Postgres, server: SocketAddr, settings: &str) -> Self {
        let (port, data_dir) = (Port::reserve(), DataDir::create_unprivileged());
        data_dir.write("users", format!("\"{OWNER}\" \"{}\"\n", postgres.password()));
        data_dir.write("pgbouncer.ini", configuration(port.number(), server.port()) + settings);
        let args = vec!["pgbouncer.ini".to_owned()];
        let spec =
            Spec { image: "pgbouncer", program: "pgbouncer", args, ports: vec![port], data_dir };
        Self(Server::start(spec).await)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address()
    }

    /// The server underneath, to pause or kill it or read its log.
    pub fn server(&self) -> &Server {
        &self.0
    }
}

/// Only where it listens, and whom it lets in.
fn configuration(port: u16, server_port: u16) -> String {
    format!(
        "[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = md5
auth_file = users
"
    )
}
