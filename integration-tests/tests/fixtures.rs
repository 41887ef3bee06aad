//! The fixtures do what they say, so that a fault test cannot pass for want of a fault.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use integration_tests::{
    DataDir, Etcd, Port, Proxy, Redis, Runtime, Server, Spec, eventually, faketime,
    python_with_redis, unique,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::timeout;

const LIMIT: Duration = Duration::from_secs(30);
/// How long to watch for something that must not happen.
const QUIET: Duration = Duration::from_millis(300);

async fn is_listening(address: SocketAddr) -> bool {
    TcpStream::connect(address).await.is_ok()
}

async fn send_incr(stream: &mut TcpStream, key: &str) {
    let command = redis::cmd("INCR").arg(key).get_packed_command();
    stream.write_all(&command).await.unwrap();
}

/// The next reply: empty if the connection has closed, `None` if nothing comes within `limit`.
async fn reply(stream: &mut TcpStream, limit: Duration) -> Option<String> {
    let mut bytes = Vec::new();
    timeout(limit, stream.read_buf(&mut bytes)).await.ok()?.unwrap();
    Some(String::from_utf8(bytes).unwrap())
}

/// A counter at 1 on the shared Redis, and the connection through a proxy that put it there.
struct Counter {
    proxy: Proxy,
    stream: TcpStream,
    key: String,
}

impl Counter {
    async fn start() -> Self {
        let proxy = Proxy::start(Redis::shared().await.address()).await;
        let stream = TcpStream::connect(proxy.address()).await.unwrap();
        let mut counter = Self { proxy, stream, key: unique("counter") };
        assert_eq!(counter.increment(LIMIT).await.unwrap(), ":1\r\n");
        counter
    }

    async fn increment(&mut self, limit: Duration) -> Option<String> {
        send_incr(&mut self.stream, &self.key).await;
        reply(&mut self.stream, limit).await
    }

    async fn reconnect(&mut self) {
        self.stream = TcpStream::connect(self.proxy.address()).await.unwrap();
    }

    async fn value(&self) -> u64 {
        Redis::shared().await.query(&["GET", &self.key]).await
    }
}

#[test]
fn reserved_ports_differ() {
    let ports = Vec::from_iter((0..200).map(|_| Port::reserve()));
    assert_eq!(ports.iter().map(Port::number).collect::<HashSet<_>>().len(), ports.len());
}

#[tokio::test]
async fn redis_pauses_restores_restarts_and_goes_when_dropped() {
    let redis = Redis::start_with(&["--requirepass", "secret"]).await;
    assert_eq!(redis.url(), format!("redis://:secret@{}", redis.address()));
    redis.command(&["SET", "key", "old"]).await;
    let snapshot = redis.snapshot().await;
    redis.command(&["SET", "key", "new"]).await;

    redis.pause().await;
    assert!(timeout(QUIET, redis.command(&["PING"])).await.is_err());
    redis.resume().await;
    assert_eq!(redis.query::<String>(&["GET", "key"]).await, "new");

    redis.restore(&snapshot).await;
    assert_eq!(redis.query::<String>(&["GET", "key"]).await, "old");

    redis.pause().await;
    redis.kill().await;
    assert!(!is_listening(redis.address()).await);
    redis.start_again().await;
    assert_eq!(redis.query::<u64>(&["DBSIZE"]).await, 0);

    let (address, data_dir) = (redis.address(), redis.server().data_dir().to_owned());
    drop(redis);
    assert!(!is_listening(address).await);
    assert!(!data_dir.exists());
}

#[tokio::test]
async fn a_one_node_cluster_announces_itself_and_enforces_slots() {
    let redis = Redis::start_cluster().await;
    assert!(redis.url().starts_with("redis+cluster://127.0.0.1:"));
    redis.restart().await;

    let nodes: String = redis.query(&["CLUSTER", "NODES"]).await;
    assert!(nodes.contains(&redis.address().to_string()) && nodes.contains("0-16383"), "{nodes}");
    redis.command(&["SET", "a", "1"]).await;
    let error = redis.try_query::<()>(&["MGET", "a", "b"]).await.unwrap_err();
    assert_eq!(error.code(), Some("CROSSSLOT"));
}

#[tokio::test]
async fn etcd_keeps_data_over_a_restart_and_goes_back_on_restore() {
    let etcd = Etcd::start().await;
    etcd.etcdctl(&["put", "key", "old"]).await;
    let snapshot = etcd.snapshot().await;
    etcd.etcdctl(&["put", "key", "new"]).await;
    assert_eq!(etcd.metric("grpc_server_started_total", &[("grpc_method", "Put")]).await, 2.0);

    etcd.restart().await;
    let newer = etcd.client().await.get("key", None).await.unwrap();
    assert_eq!(newer.kvs()[0].value(), b"new");

    etcd.restore(&snapshot).await;
    let older = etcd.client().await.get("key", None).await.unwrap();
    assert_eq!(older.kvs()[0].value(), b"old");
    assert!(older.header().unwrap().revision() < newer.header().unwrap().revision());
}

#[tokio::test]
async fn etcd_with_auth_refuses_anonymous_clients() {
    let etcd = Etcd::start_with_auth().await;
    etcd.restart().await;
    etcd.etcdctl(&["put", "key", "value"]).await;
    assert_eq!(etcd.client().await.get("key", None).await.unwrap().count(), 1);

    let endpoints = [etcd.address().to_string()];
    let mut anonymous = etcd_client::Client::connect(endpoints, None).await.unwrap();
    assert!(anonymous.get("key", None).await.is_err());
}

#[tokio::test]
#[should_panic(expected = "must be a memory value")]
async fn a_server_that_exits_fails_the_test_with_its_log() {
    Redis::start_with(&["--maxmemory", "lots"]).await;
}

#[tokio::test]
#[should_panic(expected = "no-such-server")]
async fn a_missing_server_fails_the_test() {
    let (ports, data_dir) = (vec![Port::reserve()], DataDir::create());
    let name = "no-such-server";
    Server::start(Spec { image: name, program: name, args: vec![], ports, data_dir }).await;
}

#[tokio::test]
async fn an_unprivileged_server_does_not_run_as_root() {
    use std::os::unix::fs::MetadataExt;

    let port = Port::reserve();
    let number = port.number().to_string();
    let server = Server::start(Spec {
        image: "redis",
        program: "redis-server",
        args: ["--bind", "127.0.0.1", "--port", &number].map(String::from).into(),
        ports: vec![port],
        data_dir: DataDir::create_unprivileged(),
    })
    .await;
    server.tool("redis-cli").args(["-p", &number, "SAVE"]).output().await.unwrap();
    assert_ne!(server.data_dir().join("dump.rdb").metadata().unwrap().uid(), 0);
}

#[test]
fn a_server_outlives_the_runtime_that_started_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let redis = runtime().block_on(Redis::start());
    runtime().block_on(async {
        redis.restart().await;
        redis.command(&["PING"]).await;
    });
}

/// Runs itself again as the process to be killed.
#[tokio::test]
async fn a_killed_test_process_leaves_nothing_and_spares_other_runs() {
    const IS_VICTIM: &str = "LEASEHOLD_TEST_VICTIM";
    if std::env::var_os(IS_VICTIM).is_some() {
        let redis = Redis::shared().await;
        redis.pause().await;
        println!("\nserver {} {}", redis.address(), redis.server().data_dir().display());
        tokio::time::sleep(LIMIT).await;
        return;
    }

    let ours = Redis::shared().await;
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["a_killed_test_process_leaves_nothing", "--nocapture"])
        .env(IS_VICTIM, "1")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let (address, data_dir): (SocketAddr, PathBuf) = loop {
        let line = lines.next_line().await.unwrap().expect("the victim reports its server");
        if let Some((address, path)) =
            line.strip_prefix("server ").and_then(|it| it.split_once(' '))
        {
            break (address.parse().unwrap(), path.into());
        }
    };
    assert!(is_listening(address).await);

    victim.kill().await.unwrap();
    eventually(LIMIT, "its files are gone", || async { !data_dir.exists() }).await;
    assert!(!is_listening(address).await, "a server is left on {:?}", Runtime::current().await);
    ours.command(&["PING"]).await;
    assert!(ours.server().data_dir().exists());
}

#[tokio::test]
async fn a_frozen_proxy_delays_without_losing() {
    let mut counter = Counter::start().await;
    counter.proxy.freeze();
    assert_eq!(counter.increment(QUIET).await, None);
    assert_eq!(counter.value().await, 1);
    counter.proxy.thaw();
    assert_eq!(reply(&mut counter.stream, LIMIT).await.unwrap(), ":2\r\n");
}

#[tokio::test]
async fn a_delay_applies_each_way_to_requests_that_travel_together() {
    const ROUND_TRIP: Duration = Duration::from_millis(600);
    const REQUESTS: usize = 200;
    let mut counter = Counter::start().await;
    counter.proxy.delay(ROUND_TRIP);

    let sent = Instant::now();
    send_incr(&mut counter.stream, &counter.key).await;
    eventually(LIMIT, "it is applied", || async { counter.value().await == 2 }).await;
    assert!(sent.elapsed() >= ROUND_TRIP / 2);
    assert_eq!(reply(&mut counter.stream, LIMIT).await.unwrap(), ":2\r\n");
    assert!(sent.elapsed() >= ROUND_TRIP);

    // The proxy reads these one by one. Delayed one after another, they would take twice `LIMIT`.
    counter.stream.set_nodelay(true).unwrap();
    for count in 3..3 + REQUESTS {
        send_incr(&mut counter.stream, &counter.key).await;
        let seen = async {
            while counter.proxy.requests() < count {
                tokio::task::yield_now().await;
            }
        };
        timeout(LIMIT, seen).await.unwrap();
    }
    let expected = String::from_iter((3..3 + REQUESTS).map(|count| format!(":{count}\r\n")));
    let mut replies = vec![0; expected.len()];
    timeout(LIMIT, counter.stream.read_exact(&mut replies)).await.unwrap().unwrap();
    assert_eq!(String::from_utf8(replies).unwrap(), expected);
}

#[tokio::test]
async fn a_request_is_applied_though_its_reply_is_dropped() {
    let mut counter = Counter::start().await;
    counter.proxy.drop_replies();
    assert_eq!(counter.increment(QUIET).await, None);
    eventually(LIMIT, "it is applied", || async { counter.value().await == 2 }).await;

    counter.proxy.kill_connections();
    assert_eq!(reply(&mut counter.stream, LIMIT).await.unwrap(), "");
    counter.reconnect().await;
    assert_eq!(counter.increment(LIMIT).await.unwrap(), ":3\r\n");
    let proxy = &counter.proxy;
    assert_eq!((proxy.open_connections(), proxy.total_connections(), proxy.requests()), (1, 2, 3));
}

#[tokio::test]
async fn a_held_request_lands_after_its_connection_has_closed() {
    let mut counter = Counter::start().await;
    counter.proxy.hold_requests();
    assert_eq!(counter.increment(QUIET).await, None);
    counter.reconnect().await;
    assert_eq!(counter.increment(LIMIT).await.unwrap(), ":2\r\n");
    let proxy = &counter.proxy;
    eventually(LIMIT, "the close is seen", || async { proxy.open_connections() == 1 }).await;
    assert_eq!(proxy.held_requests(), 1);

    proxy.deliver_held().await;
    eventually(LIMIT, "it lands", || async { counter.value().await == 3 }).await;
}

#[tokio::test]
async fn a_replay_repeats_a_connections_requests() {
    let counter = Counter::start().await;
    let connection = counter.proxy.connection_that_sent(&counter.key).unwrap();
    assert_eq!(connection.replay().await, b":2\r\n");
}

#[tokio::test]
async fn a_cancelled_grpc_call_lands_late_and_can_be_replayed() {
    let etcd = Etcd::shared().await;
    let proxy = Proxy::start(etcd.address()).await;
    let (key, endpoints) = (unique("late"), [proxy.address().to_string()]);
    let version = || async {
        let found = etcd.client().await.get(&*key, None).await.unwrap();
        found.kvs().first().map_or(0, |pair| pair.version())
    };
    let mut client = etcd_client::Client::connect(endpoints, None).await.unwrap();
    client.get(&*key, None).await.unwrap();

    proxy.hold_requests();
    assert!(timeout(QUIET, client.put(&*key, "value", None)).await.is_err());
    // A second call pushes the first one's cancellation out before the connection goes.
    assert!(timeout(QUIET, client.get(&*key, None)).await.is_err());
    eventually(LIMIT, "both are held", || async { proxy.held_requests() == 2 }).await;
    proxy.kill_connections();
    assert_eq!(version().await, 0);

    proxy.deliver_held().await;
    eventually(LIMIT, "it lands", || async { version().await == 1 }).await;
    proxy.connections()[0].replay().await;
    eventually(LIMIT, "it lands again", || async { version().await == 2 }).await;
}

#[tokio::test]
async fn python_runs_under_faketime() {
    let script = "import redis, time; print(time.gmtime().tm_year)";
    let mut command = Command::new(faketime());
    command.arg("2001-06-01").arg(python_with_redis()).args(["-c", script]);
    assert_eq!(command.output().await.unwrap().stdout, b"2001\n");
}
