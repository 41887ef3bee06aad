//! Tasks in every state, from each store to each other one.

use std::time::{Duration, SystemTime};

use integration_tests::{Kind, SOON, Target, run_on};
use leasehold::{ErrorKind, Resume, Tasks, Transfer};
use tokio::time::timeout;

use super::{read, sh, succeeds};

const STORES: [Kind; 5] =
    [Kind::Redis, Kind::RedisCluster, Kind::Etcd, Kind::Sqlite, Kind::Postgres];

const BEFORE: &str = r#"
    leasehold task run finished --once-per 1h -- sh -ec 'leasehold step a -- echo receipt; echo $LEASEHOLD_FENCE >finished'
    leasehold task run pruned -- sh -c 'echo $LEASEHOLD_TOKEN >pruned'
    leasehold prune --prefix pruned --older-than 0
    leasehold task run unknown -- sh -c '
        leasehold step a -- echo receipt
        leasehold step b --input x -- sh -c "echo \$LEASEHOLD_IDEMPOTENCY_KEY >key; echo last words; exit 1"' || [ $? = 1 ]
    leasehold task create waiting --version 2
    for n in 1 2 3 4 5; do leasehold task send waiting turn $n --id $n; done
    leasehold task run waiting --strict -- sh -ec '
        leasehold receive t1 --topic turn; leasehold receive ok --topic approval --suspend' || [ $? = 78 ]"#;

const LOOK: &str = "leasehold task list --all --json; leasehold task list --unknown
    for task in finished unknown waiting sleeping; do leasehold task show $task --json; done";

run_on!(tasks_behave_in_every_other_store_as_they_would_have: redis, redis_cluster, etcd, sqlite, postgres);
async fn tasks_behave_in_every_other_store_as_they_would_have(kind: Kind) {
    // The shared servers' versions are those of all tests, which etcd would have to catch up with.
    let source = Target::private(kind).await;
    succeeds(&source, BEFORE).await;
    let tasks = Tasks::new(source.client(), source.store());
    let Ok(Resume::Running(task)) = tasks.resume("sleeping").await else { panic!() };
    task.suspend_until(&"state", SystemTime::now() + Duration::from_secs(3600)).await.unwrap();
    let seen = succeeds(&source, LOOK).await;
    succeeds(&source, "leasehold export >file").await;

    for other in STORES.into_iter().filter(|other| *other != kind) {
        let mut target = Target::private(other).await;
        // An old fence names its namespace.
        target.namespace = source.namespace.clone();
        succeeds(&target, &format!("leasehold import <{:?}", source.folder().join("file"))).await;
        assert_eq!(succeeds(&target, LOOK).await, seen, "in {other:?}");
        goes_on(&source, &target).await;
    }
}

async fn goes_on(source: &Target, target: &Target) {
    let is = async |script: &str, code, stdout: &str| {
        let (found, printed, said) = sh(target, script).await;
        assert_eq!((found, &*printed), (code, stdout), "{script} in {:?}: {said}", target.kind());
    };
    is(
        &format!("LEASEHOLD_FENCE={} leasehold put late write", read(source, "finished").trim()),
        76,
        "",
    )
    .await;
    is(
        &format!(
            "leasehold run pruned -- sh -c '[ $LEASEHOLD_TOKEN -gt {} ]'",
            read(source, "pruned").trim()
        ),
        0,
        "",
    )
    .await;
    is("leasehold task run finished --once-per 1h -- echo again", 0, "").await;
    is("leasehold task run sleeping -- echo early", 78, "").await;

    let unknown = "leasehold task run unknown -- sh -ec 'leasehold step a -- echo receipt
        leasehold step b --input x -- printenv LEASEHOLD_IDEMPOTENCY_KEY'";
    is(unknown, 79, "receipt\n").await;
    is("leasehold task resolve unknown b --not-applied", 0, "").await;
    is(unknown, 0, &format!("receipt\n{}", read(source, "key"))).await;

    is("leasehold task run waiting -- echo early", 78, "").await;
    let waiting = "leasehold task send waiting turn again --id 1; leasehold task send waiting turn 6
        leasehold task send waiting approval yes
        leasehold task run waiting --strict -- sh -ec 'leasehold receive t1 --topic turn
            leasehold receive ok --topic approval; for n in 2 3 4 5 6; do leasehold receive t$n --topic turn; done'";
    is(waiting, 0, "1yes23456").await;
}

run_on!(a_worker_finds_imported_tasks_when_they_are_due: redis, redis_cluster, etcd, sqlite, postgres, mysql, mariadb);
async fn a_worker_finds_imported_tasks_when_they_are_due(kind: Kind) {
    let (source, target) = (Target::private(Kind::Sqlite).await, Target::shared(kind).await);
    // No sweep looks for tasks that have a version, where the agenda is atomic.
    let tasks = Tasks::new(source.client(), source.store()).version("2");
    tasks.create("ready", &()).await.unwrap();
    let Ok(Resume::Running(task)) = tasks.resume("sleeping").await else { panic!() };
    let due = SystemTime::now() + Duration::from_secs(3);
    task.suspend_until(&"state", due).await.unwrap();
    let mut file = Vec::new();
    Transfer::new(source.store(), source.namespace.clone()).export(&mut file).await.unwrap();
    Transfer::new(target.store(), target.namespace.clone())
        .timeout(SOON)
        .import(&file[..])
        .await
        .unwrap();

    let tasks = Tasks::new(target.client(), target.store());
    let results = async {
        tasks.wait::<(Option<String>, SystemTime)>("ready").await.unwrap();
        let (state, at) = tasks.wait::<(Option<String>, SystemTime)>("sleeping").await.unwrap();
        assert!(state.as_deref() == Some("state") && at + Duration::from_millis(1) >= due);
    };
    let handler = async |task: leasehold::Task<_>| {
        task.finish(&(task.state::<String>()?, SystemTime::now())).await
    };
    timeout(SOON, tasks.worker("").versions(["2"]).run(results, handler)).await.unwrap().unwrap();
}

#[tokio::test]
async fn etcd_says_what_it_cannot_take() {
    let (source, target) = (Target::private(Kind::Sqlite).await, Target::private(Kind::Etcd).await);
    let (store, floors) = (source.store(), leasehold::adapter::Floors::new(0, 5_000_000));
    store.raise_floors(&source.namespace, None, floors, SOON).await.unwrap();
    for (name, size) in [("large", 2 << 20), ("small", 10)] {
        source
            .client()
            .lock(name)
            .claim(&store)
            .await
            .unwrap()
            .put("key", vec![7; size])
            .await
            .unwrap();
    }
    let mut file = Vec::new();
    Transfer::new(store, source.namespace.clone()).export(&mut file).await.unwrap();

    let into_etcd = Transfer::new(target.store(), target.namespace.clone()).timeout(SOON);
    for (restarts, fault) in [(false, "--restart-versions"), (true, "\"key\" of \"large\"")] {
        let error =
            into_etcd.clone().restart_versions(restarts).import(&file[..]).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(fault), "{error}");
    }
    assert_eq!(target.data("small").get("key").await.unwrap().unwrap(), [7; 10]);
}
