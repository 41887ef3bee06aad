//! etcd, as a cluster of one member.

use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use etcd_client::{Client, ConnectOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::{DataDir, Port, Proxy, Server, Spec, background, programs, unique};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Inside the server's directory, because a restore insists on creating it.
const STATE_DIR: &str = "state";

/// An etcd server with the default settings, so the least TTL is what users get.
pub struct Etcd {
    server: Server,
    /// The arguments that a restore has to repeat.
    identity: Vec<String>,
    has_auth: bool,
}

/// An etcd server's keys, leases and revision at one moment.
#[derive(Clone)]
pub struct EtcdSnapshot(pub Vec<u8>);

impl Etcd {
    /// The user of [`start_with_auth`](Self::start_with_auth).
    pub const USER: &str = "root";
    /// That user's password.
    pub const PASSWORD: &str = "test-password";

    /// This test binary's server. Use a [`unique`] namespace on it.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Etcd> = OnceCell::const_new();
        SHARED.get_or_init(|| background::run(Self::start())).await
    }

    /// A private server.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// A private server with more arguments, such as `["--max-txn-ops=16"]`.
    pub async fn start_with(extra: &[&str]) -> Self {
        let peer = Port::reserve();
        let advertised = [peer.address()];
        Self::start_member(0, peer, &advertised, extra).await
    }

    /// Member `index` of the cluster whose peers are `advertised`. It waits for a quorum.
    pub(crate) async fn start_member(
        index: usize,
        peer: Port,
        advertised: &[SocketAddr],
        extra: &[&str],
    ) -> Self {
        let client = Port::reserve();
        let cluster = advertised.iter().enumerate().map(|(n, at)| format!("member{n}=http://{at}"));
        let identity = vec![
            format!("--name=member{index}"),
            format!("--data-dir={STATE_DIR}"),
            format!("--initial-cluster={}", Vec::from_iter(cluster).join(",")),
            format!("--initial-advertise-peer-urls=http://{}", advertised[index]),
        ];
        let mut args = identity.clone();
        args.extend([
            format!("--listen-peer-urls=http://{}", peer.address()),
            format!("--listen-client-urls=http://{}", client.address()),
            format!("--advertise-client-urls=http://{}", client.address()),
        ]);
        args.extend(extra.iter().map(ToString::to_string));

        let (ports, data_dir) = (vec![client, peer], DataDir::create());
        let spec = Spec { image: "etcd", program: "etcd", args, ports, data_dir };
        Self { identity, ..Self::start_from(spec).await }
    }

    /// A server with a command line of the caller's own, which cannot be restored. Its first port
    /// takes plain connections.
    pub async fn start_from(spec: Spec) -> Self {
        let etcd =
            Self { server: Server::start(spec).await, identity: Vec::new(), has_auth: false };
        etcd.wait_until_ready().await;
        etcd
    }

    /// A private server that requires [`USER`](Self::USER) and [`PASSWORD`](Self::PASSWORD).
    pub async fn start_with_auth() -> Self {
        Self::start().await.enable_auth().await
    }

    /// Turns authentication on, for a server that needed arguments of its own.
    pub async fn enable_auth(mut self) -> Self {
        let mut client = self.client().await;
        client.user_add(Self::USER, Self::PASSWORD, None).await.expect("add the user");
        client.role_add("root").await.expect("add the role");
        client.user_grant_role(Self::USER, "root").await.expect("grant the role");
        client.auth_enable().await.expect("enable authentication");
        self.has_auth = true;
        self
    }

    /// `etcd grpc-proxy` before this server.
    pub async fn start_grpc_proxy(&self) -> Server {
        let port = Port::reserve();
        let args = vec![
            "grpc-proxy".to_owned(),
            "start".to_owned(),
            format!("--endpoints={}", self.address()),
            format!("--listen-addr={}", port.address()),
            format!("--advertise-client-url={}", port.address()),
        ];
        let (ports, data_dir) = (vec![port], DataDir::create());
        Server::start(Spec { image: "etcd", program: "etcd", args, ports, data_dir }).await
    }

    async fn wait_until_ready(&self) {
        let healthy =
            || async { self.http_get("/health").await.is_ok_and(|body| body.contains("\"true\"")) };
        self.server.wait_until_ready(healthy).await;
    }

    /// `etcd://…`, with the user and password if the server requires them.
    pub fn url(&self) -> String {
        self.url_at(self.address())
    }

    /// The same through `proxy`.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        self.url_at(proxy.address())
    }

    fn url_at(&self, address: SocketAddr) -> String {
        match self.has_auth {
            true => format!("etcd://{}:{}@{address}", Self::USER, Self::PASSWORD),
            false => format!("etcd://{address}"),
        }
    }

    /// Where it listens for clients.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The server underneath, for its files, log and tools.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// A new, authenticated client on the caller's runtime.
    pub async fn client(&self) -> Client {
        let mut options = ConnectOptions::new().with_timeout(REQUEST_TIMEOUT);
        if self.has_auth {
            options = options.with_user(Self::USER, Self::PASSWORD);
        }
        Client::connect([self.address().to_string()], Some(options)).await.expect("connect to etcd")
    }

    /// Runs `etcdctl`, which must succeed, and returns its output.
    pub async fn etcdctl(&self, args: &[&str]) -> String {
        output_of(self.etcdctl_command().args(args)).await
    }

    /// `etcdctl` aimed at this server, for commands that keep running, such as `lock`.
    pub fn etcdctl_command(&self) -> Command {
        let mut command = self.server.tool("etcdctl");
        command.arg(format!("--endpoints=http://{}", self.address()));
        command.args(["--dial-timeout=30s", "--command-timeout=30s"]);
        if self.has_auth {
            command.arg(format!("--user={}:{}", Self::USER, Self::PASSWORD));
        }
        command
    }

    /// The sum of the series in `/metrics` that have this name and all of these labels:
    /// `metric("grpc_server_started_total", &[("grpc_method", "Txn")])`.
    ///
    /// # Panics
    ///
    /// If none matches, so that a wrong name cannot pass for a count of zero.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = self.http_get("/metrics").await.expect("read etcd's metrics");
        page.lines()
            .filter_map(|line| line.rsplit_once(' '))
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| {
                labels.iter().all(|(label, value)| series.contains(&format!("{label}=\"{value}\"")))
            })
            .map(|(_, value)| value.parse::<f64>().expect("a metric is a number"))
            .reduce(|sum, value| sum + value)
            .unwrap_or_else(|| panic!("etcd has no metric {name} with {labels:?}"))
    }

    async fn http_get(&self, path: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address()).await?;
        // HTTP/1.0 rules out chunks: the body is all that follows the headers.
        let request = format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address());
        stream.write_all(request.as_bytes()).await?;
        let mut response = String::new();
        timeout(REQUEST_TIMEOUT, stream.read_to_string(&mut response)).await??;
        Ok(response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?.1.to_owned())
    }

    /// See [`Server::pause`].
    pub async fn pause(&self) {
        self.server.pause().await;
    }

    /// See [`Server::resume`].
    pub async fn resume(&self) {
        self.server.resume().await;
    }

    /// See [`Server::kill`].
    pub async fn kill(&self) {
        self.server.kill().await;
    }

    /// Starts a killed server, with its data, and waits until it serves.
    pub async fn start_again(&self) {
        self.server.start_again().await;
        self.wait_until_ready().await;
    }

    /// Kills the server and starts it again.
    pub async fn restart(&self) {
        self.kill().await;
        self.start_again().await;
    }

    /// Takes a backup, as an operator would.
    pub async fn snapshot(&self) -> EtcdSnapshot {
        let file = self.server.data_dir().join(unique("snapshot"));
        output_of(self.etcdctl_command().args(["snapshot", "save"]).arg(&file)).await;
        EtcdSnapshot(fs::read(file).expect("read the snapshot"))
    }

    /// Kills the server and starts it from `snapshot`, which takes its revision back.
    pub async fn restore(&self, snapshot: &EtcdSnapshot) {
        self.kill().await;
        let directory = self.server.data_dir();
        let file = directory.join(unique("snapshot"));
        fs::write(&file, &snapshot.0).expect("write the snapshot");
        fs::remove_dir_all(directory.join(STATE_DIR)).expect("remove etcd's state");
        // Newer versions have moved restoring to a tool of its own.
        let tool = if programs::find("etcdutl").is_some() { "etcdutl" } else { "etcdctl" };
        let mut restore = self.server.tool(tool);
        restore.current_dir(directory).args(["snapshot", "restore"]).arg(file).args(&self.identity);
        output_of(&mut restore).await;
        self.start_again().await;
    }
}

async fn output_of(command: &mut Command) -> String {
    let output = timeout(REQUEST_TIMEOUT, command.stdin(Stdio::null()).output()).await;
    match output {
        Ok(Ok(output)) if output.status.success() => String::from_utf8_lossy(&output.stdout).into(),
        failure => panic!("{:?} failed: {failure:?}", command.as_std()),
    }
}
