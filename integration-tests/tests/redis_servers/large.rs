//! Listings on a server that holds many keys of others.

use integration_tests::{Kind, Redis, Target, all_pages, resume, run_on};
use leasehold::{Query, Tasks};

const OTHER_KEYS: u32 = 2_000_000;
/// A SCAN over this many keys takes about the 10 ms at which Redis calls a command slow.
const SLOW_COUNT: u32 = 10_000;

/// What `script` prints, after a check of the SCANs that it took.
async fn scans_little(target: &Target, redis: &Redis, script: &str) -> String {
    redis.command(&["SLOWLOG", "RESET"]).await;
    let script = format!("export LEASEHOLD_BACKEND={0} LEASEHOLD_STORE={0}; {script}", redis.url());
    let output = target.shell(&script).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let log: Vec<Vec<redis::Value>> = redis.query(&["SLOWLOG", "GET", "-1"]).await;
    let commands = log.iter().map(|entry| redis::from_redis_value_ref::<Vec<String>>(&entry[3]));
    let scans = commands.flatten().filter(|words| words[0] == "SCAN");
    let counts = Vec::from_iter(scans.map(|words| words.last().unwrap().parse::<u32>().unwrap()));
    assert!(counts.len() < 1000, "{script}: {} SCANs", counts.len());
    assert!(counts.iter().all(|count| *count < SLOW_COUNT / 2), "{counts:?}");
    String::from_utf8(output.stdout).unwrap()
}

run_on!(listings_take_few_scans_and_no_long_one as heavy: redis);
async fn listings_take_few_scans_and_no_long_one(kind: Kind) {
    // DEBUG fills it in seconds, and the slow log is made to record every command.
    let settings =
        "--enable-debug-command local --slowlog-log-slower-than 0 --slowlog-max-len 200000";
    let redis = Redis::start_with(&Vec::from_iter(settings.split(' '))).await;
    redis.command(&["DEBUG", "POPULATE", &OTHER_KEYS.to_string()]).await;
    let target = Target::shared(kind).await;
    let locks = target.builder(&redis.url()).ttl(integration_tests::LONG_TTL).build().unwrap();
    let store = super::clients::store(&redis.url());
    let _held = locks.lock("held").await.unwrap();
    locks.lock("idle").claim(&store).await.unwrap().release().await.unwrap();
    let tasks = Tasks::new(locks, store);
    tasks.create("job", &7).await.unwrap();
    resume(&tasks, "job").await.finish(&8).await.unwrap();

    assert!(scans_little(&target, &redis, "leasehold status").await.contains("held"));
    assert!(scans_little(&target, &redis, "leasehold task list --all").await.contains("job"));
    let prune = "leasehold prune --older-than 0s --marks --json";
    let pruned: serde_json::Value =
        serde_json::from_str(&scans_little(&target, &redis, prune).await).unwrap();
    assert_eq!(pruned, serde_json::json!({ "tasks": 1, "marks": 1 }));
}

#[tokio::test]
async fn a_page_stays_near_its_size_when_most_keys_are_ours() {
    let redis = Redis::start().await;
    let fill = "for i = 1, 1000 do redis.call('SET', 'leasehold/lock/' .. i, 'foreign') end";
    redis.command(&["EVAL", fill, "0"]).await;
    let locks = super::clients::locks(&redis.url());
    let listed = all_pages(Query::all().size(20), async |query| {
        locks.list(query).await.inspect(|page| assert!(page.items.len() <= 80, "{page:?}"))
    });
    assert_eq!(listed.await.len(), 1000);
}
