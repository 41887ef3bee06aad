//! A PostgreSQL server.

use std::fs;
use std::net::SocketAddr;

use sqlx::{Connection, PgConnection};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{
    Certificates, DataDir, Database, Port, SOON, Server, Spec, background, eventually, programs,
    unique,
};

/// The role that tests use. As in production it is no superuser, but it owns its databases.
pub(crate) const OWNER: &str = Certificates::CLIENT;
pub(crate) const SUPERUSER: &str = "postgres";

/// All else is as `initdb` leaves it.
const SETTINGS: [&str; 4] = [
    "listen_addresses=127.0.0.1",
    // SCRAM would slow down every connection of a debug build, so roles get it only by asking.
    "password_encryption=md5",
    // A server that is killed would leave its segments in /dev/shm.
    "dynamic_shared_memory_type=mmap",
    // Many servers share one disk, and no test cuts the power.
    "fsync=off",
];
/// Many tests at once, each of which acts as several processes.
const SHARED_SETTINGS: [&str; 1] = ["max_connections=400"];
const BY_PASSWORD: &str = "host all,replication all 127.0.0.1/32 md5\nlocal all all md5";
const TLS_SETTINGS: [&str; 4] = [
    "ssl=on",
    "ssl_ca_file=../ca.pem",
    "ssl_cert_file=../server.pem",
    "ssl_key_file=../server.key",
];

/// A PostgreSQL server. All its roles have one random password.
pub struct Postgres {
    server: Server,
    password: String,
}

impl Postgres {
    /// This test binary's server. Use a [`unique`] namespace, or a database of your own.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Postgres> = OnceCell::const_new();
        SHARED.get_or_init(|| background::run(Self::start_with(&SHARED_SETTINGS))).await
    }

    /// A private server.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// A private server with other settings, each `NAME=VALUE`.
    pub async fn start_with(settings: &[&str]) -> Self {
        Self::launch(DataDir::create_unprivileged(), settings, BY_PASSWORD).await
    }

    /// A private server that syncs its commits, as in production.
    pub async fn start_durable() -> Self {
        // A benchmark acts as many processes.
        Self::start_with(&["fsync=on", "max_connections=400"]).await
    }

    /// A private server that demands TLS and the client's certificate, except of the superuser.
    pub async fn start_with_tls(certificates: &Certificates) -> Self {
        let data_dir = DataDir::create_unprivileged();
        certificates.install(&data_dir);
        let access = format!(
            "host all {SUPERUSER} 127.0.0.1/32 md5\n\
             hostssl all all 127.0.0.1/32 md5 clientcert=verify-full"
        );
        Self::launch(data_dir, &TLS_SETTINGS, &access).await
    }

    async fn launch(data_dir: DataDir, settings: &[&str], access: &str) -> Self {
        let password = unique("secret");
        initdb(&data_dir, &password).await;
        data_dir.write("data/pg_hba.conf", access);
        let this = Self::start_on(data_dir, settings, password).await;
        this.add_role(OWNER).await;
        this.add_database(OWNER, "").await;
        this
    }

    /// A server on the files that are in `data_dir` already.
    pub(crate) async fn start_on(data_dir: DataDir, settings: &[&str], password: String) -> Self {
        let port = Port::reserve();
        let mut args = vec!["-Ddata".to_owned(), format!("-p{}", port.number())];
        // Its socket goes with its files, and not in a folder of the system.
        args.push(format!("-k{}", data_dir.path().display()));
        args.extend(SETTINGS.iter().chain(settings).map(|setting| format!("--{setting}")));
        let spec =
            Spec { image: "postgres", program: "postgres", args, ports: vec![port], data_dir };
        let this = Self { server: Server::start(spec).await, password };
        this.wait_until_ready().await;
        this
    }

    /// Kills it, and waits until its sessions have noticed. Until then it could not start again.
    pub async fn crash(&self) {
        let lock = fs::read_to_string(self.server.data_dir().join("data/postmaster.pid"));
        let lock = lock.expect("read the server's lock file");
        let segment = lock.lines().nth(6).unwrap_or_default().split_whitespace();
        let segment = Vec::from_iter(segment);
        self.server.kill().await;
        let is_attached = |line: &str| {
            let fields = Vec::from_iter(line.split_whitespace());
            fields.starts_with(&segment) && fields[6] != "0"
        };
        eventually(SOON, "its sessions have ended", || async {
            !fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default().lines().any(is_attached)
        })
        .await;
    }

    /// Starts it again after a [`crash`](Self::crash).
    pub async fn recover(&self) {
        self.server.start_again().await;
        self.wait_until_ready().await;
    }

    async fn wait_until_ready(&self) {
        let url = self.administration().url();
        self.server.wait_until_ready(|| async { PgConnection::connect(&url).await.is_ok() }).await;
    }

    /// The database that is there from the start.
    pub fn database(&self) -> Database {
        self.named(OWNER)
    }

    /// A new, empty database. It lasts as long as the server.
    pub async fn create_database(&self) -> Database {
        self.add_unique_database("").await
    }

    /// Like [`create_database`](Self::create_database), with an `encoding` other than UTF8.
    pub async fn create_database_in(&self, encoding: &str) -> Database {
        self.add_unique_database(&format!("ENCODING {encoding} TEMPLATE template0")).await
    }

    /// The name of a new role that may log in, and has no other right.
    pub async fn create_role(&self) -> String {
        let role = unique("role").replace('-', "_");
        self.add_role(&role).await;
        role
    }

    /// The password of every role.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The server underneath, for its log and tools. As a local process it pauses only its
    /// postmaster, so freeze sessions with a [`Proxy`](crate::Proxy).
    pub fn server(&self) -> &Server {
        &self.server
    }

    async fn add_role(&self, role: &str) {
        let sql = format!("CREATE ROLE {role} LOGIN PASSWORD '{}'", self.password);
        self.administration().execute(&sql).await;
    }

    async fn add_unique_database(&self, options: &str) -> Database {
        // Copying the template's files costs less than sending each of its pages through the log.
        let options = format!("{options} STRATEGY FILE_COPY");
        self.add_database(&unique("test").replace('-', "_"), &options).await
    }

    async fn add_database(&self, name: &str, options: &str) -> Database {
        self.administration()
            .execute(&format!("CREATE DATABASE {name} OWNER {OWNER} {options}"))
            .await;
        self.named(name)
    }

    pub(crate) fn administration(&self) -> Database {
        self.named("postgres").as_superuser()
    }

    fn named(&self, name: &str) -> Database {
        let (role, password) = (OWNER.to_owned(), self.password.clone());
        Database { name: name.to_owned(), address: self.address(), role, password }
    }
}

/// Runs on the host under both runtimes, since it needs a user that has a name.
async fn initdb(data_dir: &DataDir, password: &str) {
    data_dir.write("password", password);
    let (user, group) = data_dir.owner();
    let mut initdb = Command::new(programs::require("initdb"));
    initdb.args(["-Ddata", "-U", SUPERUSER, "--auth=md5", "--pwfile=password"]);
    initdb.args(["--encoding=UTF8", "--no-locale", "--no-sync"]).env("TZ", "UTC");
    initdb.current_dir(data_dir.path()).uid(user).gid(group).kill_on_drop(true);
    let output = initdb.output().await.expect("run initdb");
    assert!(output.status.success(), "initdb: {}", String::from_utf8_lossy(&output.stderr));
}
