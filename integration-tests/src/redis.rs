//! Redis, standalone or as a cluster of one node.

use std::fs;
use std::net::SocketAddr;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult, Value};
use tokio::sync::OnceCell;

use crate::{DataDir, Port, Proxy, Server, Spec, background};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const SLOTS: u16 = 16_384;
const DUMP_FILE: &str = "dump.rdb";

/// A Redis server with its default settings, under which it saves nothing in its first minute.
pub struct Redis {
    server: Server,
    is_cluster: bool,
    password: Option<String>,
}

/// A Redis server's data at one moment.
#[derive(Clone)]
pub struct RedisSnapshot(pub Vec<u8>);

impl Redis {
    /// This test binary's standalone server. Use a [`unique`](crate::unique) namespace on it.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Redis> = OnceCell::const_new();
        SHARED.get_or_init(|| background::run(Self::start())).await
    }

    /// This test binary's one-node cluster. Use a [`unique`](crate::unique) namespace on it.
    pub async fn shared_cluster() -> &'static Self {
        static SHARED: OnceCell<Redis> = OnceCell::const_new();
        SHARED.get_or_init(|| background::run(Self::start_cluster())).await
    }

    /// A private standalone server.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// A private standalone server with more arguments, such as `["--requirepass", "secret"]`.
    pub async fn start_with(args: &[&str]) -> Self {
        let redis = Self::launch(vec![Port::reserve()], args, false).await;
        redis.wait_until_ready().await;
        redis
    }

    /// A private cluster whose one node owns every slot.
    pub async fn start_cluster() -> Self {
        Self::start_cluster_with(&[]).await
    }

    /// A private one-node cluster with more arguments.
    pub async fn start_cluster_with(args: &[&str]) -> Self {
        let redis = Self::start_node(args).await;
        redis::cmd("CLUSTER")
            .arg("ADDSLOTS")
            .arg(Vec::from_iter(0..SLOTS))
            .exec_async(&mut redis.connection().await)
            .await
            .expect("assign the slots");
        redis.wait_until_ready().await;
        redis
    }

    /// One endpoint that enforces slots but has no `CLUSTER` command, like Redis Enterprise's. It is
    /// a one-node cluster, and [`url`](Self::url) gives the scheme of a single server.
    pub async fn start_opaque_cluster() -> Self {
        let mut redis = Self::start_node(&["--rename-command", "CLUSTER", "HIDDEN"]).await;
        redis.command(&["HIDDEN", "ADDSLOTSRANGE", "0", "16383"]).await;
        let serves = || async { redis.try_query::<()>(&["GET", "any"]).await.is_ok() };
        redis.server.wait_until_ready(serves).await;
        redis.is_cluster = false;
        redis
    }

    /// A cluster node without slots or peers.
    pub(crate) async fn start_node(args: &[&str]) -> Self {
        // With no peer to learn its address from, the node would announce an empty one.
        let cluster = ["--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"];
        let ports = <[Port; 2]>::from(Port::reserve_with_cluster_bus());
        Self::launch(ports.into(), &[&cluster, args].concat(), true).await
    }

    /// A sentinel. It keeps what it learns in its configuration file, so that survives a kill.
    pub async fn start_sentinel(config: &str) -> Self {
        let (port, data_dir) = (Port::reserve(), DataDir::create());
        let config = format!("bind 127.0.0.1\nport {}\n{config}", port.number());
        data_dir.write("sentinel.conf", config);
        let (args, ports) = (vec!["sentinel.conf".into(), "--sentinel".into()], vec![port]);
        let spec = Spec { image: "redis", program: "redis-server", args, ports, data_dir };
        Self::start_from(spec, None).await
    }

    /// A server with a configuration of the caller's own. Its first port takes plain connections.
    pub async fn start_from(spec: Spec, password: Option<&str>) -> Self {
        let (server, password) = (Server::start(spec).await, password.map(str::to_owned));
        let redis = Self { server, is_cluster: false, password };
        redis.wait_until_ready().await;
        redis
    }

    async fn launch(ports: Vec<Port>, extra: &[&str], is_cluster: bool) -> Self {
        let port = ports[0].number().to_string();
        let base = ["--bind", "127.0.0.1", "--port", &port];
        let args = base.iter().chain(extra).map(ToString::to_string).collect();
        let password = extra.iter().skip_while(|arg| **arg != "--requirepass").nth(1);
        let data_dir = DataDir::create();
        let spec = Spec { image: "redis", program: "redis-server", args, ports, data_dir };
        let server = Server::start(spec).await;
        Self { server, is_cluster, password: password.map(ToString::to_string) }
    }

    async fn wait_until_ready(&self) {
        let (request, sign): (&[&str], _) = match self.is_cluster {
            true => (&["CLUSTER", "INFO"], "cluster_state:ok"),
            false => (&["PING"], "PONG"),
        };
        let ready =
            || async { self.try_query::<String>(request).await.is_ok_and(|it| it.contains(sign)) };
        self.server.wait_until_ready(ready).await;
    }

    /// `redis://…` or `redis+cluster://…`, with the password of `--requirepass`, unescaped.
    pub fn url(&self) -> String {
        self.url_at(self.address())
    }

    /// The same through `proxy`. A cluster client goes around it once it has read the slot map.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        self.url_at(proxy.address())
    }

    fn url_at(&self, address: SocketAddr) -> String {
        let scheme = if self.is_cluster { "redis+cluster" } else { "redis" };
        format!("{scheme}://{}{address}", self.credentials())
    }

    fn credentials(&self) -> String {
        self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The server underneath, for its files, log and tools.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// A new, authenticated connection on the caller's runtime.
    pub async fn connection(&self) -> MultiplexedConnection {
        self.try_connection().await.expect("connect to Redis")
    }

    async fn try_connection(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(REQUEST_TIMEOUT))
            .set_response_timeout(Some(REQUEST_TIMEOUT));
        redis::Client::open(format!("redis://{}{}", self.credentials(), self.address()))?
            .get_multiplexed_async_connection_with_config(&config)
            .await
    }

    /// Runs one command, which must succeed, on a connection of its own.
    pub async fn command(&self, words: &[&str]) -> Value {
        self.query(words).await
    }

    /// Like [`command`](Self::command), with the reply converted.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).await.unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    /// Like [`query`](Self::query), for a command that may fail.
    pub async fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(words).query_async(&mut self.try_connection().await?).await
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

    /// Starts a killed server and waits until it serves. It has only what it had saved.
    pub async fn start_again(&self) {
        self.server.start_again().await;
        self.wait_until_ready().await;
    }

    /// Kills the server and starts it again.
    pub async fn restart(&self) {
        self.kill().await;
        self.start_again().await;
    }

    /// Saves the data as an RDB file.
    pub async fn snapshot(&self) -> RedisSnapshot {
        self.command(&["SAVE"]).await;
        let file = self.server.data_dir().join(DUMP_FILE);
        let snapshot = RedisSnapshot(fs::read(&file).expect("read the dump"));
        // Left in place, it would turn the next restart into a restore.
        fs::remove_file(file).expect("remove the dump");
        snapshot
    }

    /// Kills the server and starts it from `snapshot`. Redis ignores it under `--appendonly yes`.
    pub async fn restore(&self, snapshot: &RedisSnapshot) {
        self.kill().await;
        let file = self.server.data_dir().join(DUMP_FILE);
        fs::write(&file, &snapshot.0).expect("write the dump");
        self.start_again().await;
        fs::remove_file(file).expect("remove the dump");
    }
}
