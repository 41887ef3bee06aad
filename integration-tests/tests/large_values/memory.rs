//! A value takes at most four times its size, in the command and in PostgreSQL.

use integration_tests::{Kind, Target, attached, python_with_redis, run_on, writer};
use leasehold_postgres::PostgresStore;

use super::noise;

const MIB: usize = 1 << 20;
const MEASURE: &str = "import os, resource, sys
code = os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:])
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)";

run_on!(in_the_command, in_the_server: postgres);

/// The peak in bytes of `leasehold ARGUMENTS` inside a task.
async fn peak(target: &Target, task: &str, arguments: &str) -> usize {
    let script = format!(
        r#"leasehold task run {task} --ttl 60s -- "$PYTHON" -c "$MEASURE" leasehold {arguments}"#
    );
    let mut shell = target.shell(&script);
    let output = shell.env("PYTHON", python_with_redis()).env("MEASURE", MEASURE).output().await;
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    said.trim().strip_prefix("0 ").expect(&said).parse::<usize>().unwrap() << 10
}

async fn in_the_command(kind: Kind) {
    let target = Target::shared(kind).await;
    let files =
        [("value", noise(60 * MIB)), ("bytes", noise(64 * MIB)), ("text", vec![b'a'; 64 * MIB])];
    for (name, bytes) in &files {
        std::fs::write(target.folder().join(name), bytes).unwrap();
    }
    for (task, arguments, size) in [
        ("put", "put key <value", 60),
        ("get", "get --name put key >copy", 60),
        ("bytes", "step s --input-file bytes -- true", 64),
        ("text", "step s --input-file text -- true", 64),
    ] {
        let peak = peak(&target, task, arguments).await;
        assert!(peak <= 4 * size * MIB, "{arguments}: {} MiB", peak / MIB);
    }
    assert!(std::fs::read(target.folder().join("copy")).unwrap() == files[0].1);
    // The folder lasts as long as the process.
    assert!(target.shell("rm value bytes text copy").status().await.unwrap().success());
}

/// The peak counts the shared buffers that a session has touched.
async fn in_the_server(kind: Kind) {
    let target = Target::private(kind).await;
    let database = target.database();
    let peak = "SELECT max(substring(pg_read_file('/proc/' || pid || '/status', 0, 9999, true) FROM 'VmHWM:\\s*(\\d+)')::bigint) \
        FROM pg_stat_activity WHERE datname = current_database()";
    let store = || PostgresStore::new(&database.url()).unwrap();
    let (holder, value) = (writer(&store(), "job", 1).await, noise(60 * MIB));
    let assert_small = async || {
        let peak = database.as_superuser().number(peak).await as usize * 1024;
        assert!((value.len()..=4 * value.len()).contains(&peak), "{} MiB", peak / MIB);
    };
    holder.put("key", value.clone()).await.unwrap();
    assert_small().await;

    let reader = attached(&store(), holder.fence().clone());
    assert!(reader.get("key").await.unwrap().unwrap() == value);
    assert_small().await;
}
