//! `leasehold verify`, run as a user runs it.

use std::fs;
use std::process::{Output, Stdio};

use etcd_client::GetOptions;
use integration_tests::{
    Etcd, Kind, Port, Postgres, Proxy, RUN_TIMEOUT, Redis, Target, leasehold_command, run_on,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

const SHORT: [&str; 8] = ["--duration", "2s", "--ttl", "1s", "--workers", "3", "--seed", "1"];

fn verify(backend: &str, store: &str) -> Command {
    let mut command = leasehold_command();
    command.args(["verify", "--json", "--backend", backend, "--store", store]);
    command
}

async fn finish(command: &mut Command) -> Output {
    timeout(RUN_TIMEOUT, command.output()).await.expect("verify ends").unwrap()
}

fn result(output: &Output, code: i32) -> Value {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_some(result: &Value, keys: &[&str]) {
    for key in keys {
        assert!(result[key].as_u64().unwrap() > 0, "no {key}: {result}");
    }
}

async fn assert_holds(command: &mut Command) -> Value {
    let output = finish(command.args(SHORT)).await;
    let result = result(&output, 0);
    assert_eq!(result["lost"], 0, "{result}");
    assert_some(&result, &["acknowledged", "refused", "takeovers", "freezes"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("s  acknowledged "), "{output:?}");
    result
}

async fn assert_no_keys(redis: &Redis) {
    assert_eq!(redis.query::<Vec<String>>(&["KEYS", "*"]).await, [""; 0]);
}

/// A run that goes on until it is interrupted, and whose events we follow.
struct Watched {
    child: Child,
    events: Lines<BufReader<ChildStderr>>,
}

impl Watched {
    fn start(command: &mut Command) -> Self {
        command.args(["--events", "--duration", "1h", "--workers", "2"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let events = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, events }
    }

    async fn until(&mut self, event: &str) {
        let seen = async {
            loop {
                let line = self.events.next_line().await.unwrap().expect("the run goes on");
                if serde_json::from_str::<Value>(&line).expect(&line)["event"] == event {
                    break;
                }
            }
        };
        timeout(RUN_TIMEOUT, seen).await.expect(event);
    }

    async fn interrupt(mut self) -> Output {
        kill(Pid::from_raw(self.child.id().unwrap().try_into().unwrap()), Signal::SIGINT).unwrap();
        let drain = async { while self.events.next_line().await.unwrap().is_some() {} };
        timeout(RUN_TIMEOUT, drain).await.expect("verify ends");
        self.child.wait_with_output().await.unwrap()
    }
}

#[tokio::test]
async fn loses_nothing_on_sqlite_and_escapes_the_report() {
    let folder = TempDir::new().unwrap();
    let url = format!("sqlite:{}/<b>&.db", folder.path().display());
    assert_holds(verify(&url, &url).current_dir(&folder).args(["--report", "report.html"])).await;

    let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
    for shown in ["/&lt;b&gt;&amp;.db", "<title>frozen at", "<title>write refused at"] {
        assert!(page.contains(shown), "no {shown}: {page}");
    }
    let mut file = SqliteConnection::connect(&url).await.unwrap();
    let rows =
        "SELECT (SELECT count(*) FROM leasehold_entries) + (SELECT count(*) FROM leasehold_marks)
        + (SELECT count(*) FROM leasehold_values) + (SELECT count(*) FROM leasehold_namespaces)";
    assert_eq!(sqlx::query_scalar::<_, i64>(rows).fetch_one(&mut file).await.unwrap(), 0);
}

#[tokio::test]
async fn loses_nothing_on_redis_and_shows_no_password() {
    let redis = Redis::start_with(&["--requirepass", "verify-secret"]).await;
    let folder = TempDir::new().unwrap();
    let (url, report) = (redis.url(), folder.path().join("report.html"));
    let result = assert_holds(verify(&url, &url).arg("--report").arg(&report)).await;
    for shown in [result.to_string(), fs::read_to_string(report).unwrap()] {
        assert!(shown.contains("redis://") && !shown.contains("verify-secret"), "{shown}");
    }
    assert_no_keys(&redis).await;
}

#[tokio::test]
async fn loses_nothing_on_etcd_with_postgres() {
    let (etcd, database) = (Etcd::shared().await, Postgres::shared().await.create_database().await);
    let result = assert_holds(&mut verify(&etcd.url(), &database.url())).await;

    let (namespace, prefix) =
        (result["namespace"].as_str().unwrap(), GetOptions::new().with_prefix());
    let left = etcd.client().await.get(namespace, Some(prefix)).await.unwrap();
    assert_eq!(left.count(), 0, "{left:?}");
    let rows =
        "SELECT (SELECT count(*) FROM leasehold.marks) + (SELECT count(*) FROM leasehold.data)
        + (SELECT count(*) FROM leasehold.floors)";
    let mut connection = database.connection().await;
    assert_eq!(sqlx::query_scalar::<_, i64>(rows).fetch_one(&mut connection).await.unwrap(), 0);
}

run_on!(loses_nothing_on_a_sql_server: postgres_alone, mysql, mariadb);
async fn loses_nothing_on_a_sql_server(kind: Kind) {
    let target = Target::private(kind).await;
    assert_holds(&mut verify(&target.backend_url(), &target.store_url())).await;
    let count = |tables: &[&str]| {
        let counts = tables.iter().map(|table| format!("(SELECT count(*) FROM leasehold{table})"));
        format!("SELECT {}", Vec::from_iter(counts).join(" + "))
    };
    let in_mysql =
        count(&["_names", "_marks", "_gates", "_entered", "_values", "_agenda", "_floors"]);
    let left = match kind {
        Kind::PostgresAlone => target.database().number(&count(&[".leases", ".token_lifts"])).await,
        _ => target.mysql().1.number(&in_mysql).await,
    };
    assert_eq!(left, 0);
}

#[tokio::test]
async fn the_control_loses_updates_and_exits_1() {
    let url = Redis::shared().await.url();
    let result = result(&finish(verify(&url, &url).args(SHORT).arg("--unfenced")).await, 1);
    assert_some(&result, &["lost", "takeovers"]);
    assert_eq!(result["refused"], 0, "{result}");
}

#[tokio::test]
async fn a_store_that_forgets_is_caught() {
    let redis = Redis::start().await;
    let mut run = Watched::start(verify(&redis.url(), &redis.url()).arg("--no-pauses"));
    run.until("acknowledged").await;
    redis.command(&["FLUSHALL"]).await;
    assert_some(&result(&run.interrupt().await, 1), &["lost"]);
}

#[tokio::test]
async fn workers_ride_out_an_outage() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.address()).await;
    let url = redis.url_via(&proxy);
    let mut run = Watched::start(verify(&url, &url).args(["--no-pauses", "--timeout", "2s"]));
    run.until("acknowledged").await;
    proxy.freeze();
    run.until("error").await;
    proxy.thaw();
    // More than the two workers had under way.
    for _ in 0..3 {
        run.until("acknowledged").await;
    }
    let result = result(&run.interrupt().await, 0);
    assert_eq!([&result["lost"], &result["freezes"], &result["kills"]], [0, 0, 0], "{result}");
}

#[tokio::test]
async fn ctrl_c_during_a_freeze_gives_the_result_and_cleans_up() {
    let redis = Redis::start().await;
    let mut run = Watched::start(verify(&redis.url(), &redis.url()).args(["--ttl", "1h"]));
    run.until("frozen").await;
    let result = result(&run.interrupt().await, 0);
    assert_eq!(result["interrupted"], true, "{result}");
    assert_no_keys(&redis).await;
}

#[tokio::test]
async fn a_run_that_acknowledges_nothing_is_an_error() {
    // It answers reads, and refuses every write.
    let store = Redis::start_with(&["--min-replicas-to-write", "1"]).await;
    let mut command = verify(&Redis::shared().await.url(), &store.url());
    let output =
        finish(command.args(["--duration", "100ms", "--timeout", "2s", "--no-pauses"])).await;
    assert_eq!(result(&output, 69)["acknowledged"], 0);
    assert!(String::from_utf8_lossy(&output.stderr).contains("nothing was verified"), "{output:?}");
}

#[tokio::test]
async fn bad_options_are_refused_before_anything_is_sent() {
    let closed = Port::reserve();
    let url = format!("redis://{}", closed.address());
    let folder = TempDir::new().unwrap();
    for option in
        [["--workers", "1"], ["--duration", "0s"], ["--ttl", "5ms"], ["--report", "no/such.html"]]
    {
        let output = finish(verify(&url, &url).current_dir(&folder).args(option)).await;
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(option[1]), "{output:?}");
    }
}
