//! Stored data that this version did not write.

use std::time::Duration;

use etcd_client::{GetOptions, PutOptions};
use integration_tests::{Kind, LONG_TTL, NAME, Target, Waiter, open_sqlite, run_on, until_waiters};
use leasehold::{Error, ErrorKind, Fenced, Query};
use sqlx::AssertSqlSafe;

run_on!(a_newer_layout_is_refused_unless_it_admits_ours: redis, redis_cluster, etcd, sqlite);
async fn a_newer_layout_is_refused_unless_it_admits_ours(kind: Kind) {
    let target = Target::shared(kind).await;
    // Clients check once, so each try needs new ones.
    let claim = async || target.client().lock(NAME).claim(&target.store()).await?.release().await;
    claim().await.unwrap();

    for part in ["backend", "store"] {
        for (layout, advice) in [("99 98", "upgrade leasehold"), ("what?", "\"what?\"")] {
            set_layout(&target, kind, part, layout).await;
            let error = claim().await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Incompatible, "{part}: {error}");
            assert!(error.to_string().contains(advice), "{part}: {error}");
        }
        set_layout(&target, kind, part, "99 1").await;
        claim().await.unwrap();
    }
}

async fn set_layout(target: &Target, kind: Kind, part: &str, layout: &str) {
    let key = format!("{}/layout/{part}", target.namespace);
    match kind {
        Kind::Etcd => drop(target.etcd().client().await.put(key, layout, None).await.unwrap()),
        Kind::Sqlite => {
            let url = if part == "store" { target.store_url() } else { target.backend_url() };
            let set = sqlx::query("UPDATE leasehold_layouts SET layout = ?").bind(layout);
            set.execute(&mut open_sqlite(&url).await.unwrap()).await.unwrap();
        }
        _ => drop(target.redis().command(&["SET", &key, layout]).await),
    }
}

/// Fills a namespace, lets `damage` at it, and gives the errors of every kind of request.
/// `None` if `damage` found nothing to do.
async fn errors_after(kind: Kind, damage: impl AsyncFnOnce(&Target) -> bool) -> Option<Vec<Error>> {
    let target = Target::shared(kind).await;
    let (locks, store) = (target.client(), target.store());
    let account = locks.lock(NAME).ttl(LONG_TTL).claim(&store).await.unwrap();
    account.put("balance", "100").await.unwrap();
    let waiter = Waiter::start(locks.lock(NAME).ttl(LONG_TTL));
    until_waiters(&locks, NAME, 1).await;
    if !damage(&target).await {
        return None;
    }

    let timeout = Duration::from_secs(1);
    let newcomer = target.builder(&target.backend_url()).timeout(timeout).build().unwrap();
    let attached = Fenced::attach(store.clone(), account.fence().clone()).with_timeout(timeout);
    let results = [
        newcomer.status(NAME).await.map(drop),
        newcomer.list(&Query::all()).await.map(drop),
        newcomer.lock(NAME).wait(Duration::from_millis(20)).await.map(drop),
        newcomer.lock("another").wait(Duration::ZERO).claim(&target.store()).await.map(drop),
        target.data(NAME).get("balance").await.map(drop),
        attached.keys(&Query::all()).await.map(drop),
        attached.put("balance", "110").await.map(drop),
        attached.claim().await.map(drop),
        account.get("balance").await.map(drop),
        account.release().await,
    ];
    waiter.cancel().await;

    let mut errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
    errors.retain(|error| error.kind() != ErrorKind::Busy);
    for error in &errors {
        assert_ne!(error.kind(), ErrorKind::Invalid, "the caller is blamed: {error}");
        assert!(!error.to_string().contains('\x1b'), "garbage reaches the terminal: {error:?}");
    }
    Some(errors)
}

run_on!(garbage_in_any_one_key_gives_errors_and_no_panic: redis, etcd);
async fn garbage_in_any_one_key_gives_errors_and_no_panic(kind: Kind) {
    let garbage: [&[u8]; 3] = [b"", b"\xff\x1b[2J\0 : /", b"-99999999999999999999999999"];
    for bytes in garbage {
        let mut errors = Vec::new();
        for index in 0.. {
            let damage = async |target: &Target| overwrite_key(target, kind, index, bytes).await;
            let Some(more) = errors_after(kind, damage).await else { break };
            errors.extend(more);
        }
        assert!(errors.iter().any(|error| error.kind() == ErrorKind::Incompatible), "{errors:?}");
    }
}

/// Puts `bytes` into the namespace's key number `index`, if there are that many.
async fn overwrite_key(target: &Target, kind: Kind, index: usize, bytes: &[u8]) -> bool {
    if kind == Kind::Etcd {
        let mut etcd = target.etcd().client().await;
        let keys = etcd
            .get(target.namespace.as_str(), Some(GetOptions::new().with_prefix()))
            .await
            .unwrap();
        let Some(found) = keys.kvs().get(index) else { return false };
        let same_lease = PutOptions::new().with_lease(found.lease());
        etcd.put(found.key(), bytes, Some(same_lease)).await.unwrap();
        return true;
    }
    const KEEPING_ITS_SHAPE: &str = "
        local key, bytes = ARGV[1], ARGV[2]
        local shape = redis.call('TYPE', key).ok
        if bytes == '' or shape == 'string' then return redis.call('SET', key, bytes) end
        if shape == 'zset' then return redis.call('ZADD', key, 0, bytes) end
        if shape == 'list' then return redis.call('LPUSH', key, bytes) end
        for _, field in ipairs(redis.call('HKEYS', key)) do redis.call('HSET', key, field, bytes) end";
    let pattern = format!("*{}*", target.namespace);
    let mut keys: Vec<Vec<u8>> = target.redis().query(&["KEYS", &pattern]).await;
    keys.sort();
    let Some(key) = keys.get(index) else { return false };
    let mut overwrite = redis::cmd("EVAL");
    overwrite.arg(KEEPING_ITS_SHAPE).arg(0).arg(key).arg(bytes);
    overwrite.exec_async(&mut target.redis().connection().await).await.unwrap();
    true
}

run_on!(garbage_in_any_one_column_gives_errors_and_no_panic: sqlite);
async fn garbage_in_any_one_column_gives_errors_and_no_panic(kind: Kind) {
    let leases = [
        "UPDATE leasehold_entries SET mode = 'neither'",
        "UPDATE leasehold_entries SET token = -token",
        "UPDATE leasehold_entries SET name = char(27)",
        "UPDATE leasehold_generation SET last_token = 1 << 60",
        "DELETE FROM leasehold_generation",
    ];
    let data = [
        "UPDATE leasehold_marks SET writer_owner = char(27)",
        "UPDATE leasehold_marks SET writer_token = 1 << 60",
        "UPDATE leasehold_marks SET head = -1",
        "UPDATE leasehold_values SET version = -1",
    ];
    let files =
        [(Target::backend_url as fn(&Target) -> String, &leases[..]), (Target::store_url, &data)];
    for (url_of, statements) in files {
        for statement in statements {
            let damage = async |target: &Target| {
                let mut file = open_sqlite(&url_of(target)).await.unwrap();
                let done = sqlx::query(AssertSqlSafe(*statement)).execute(&mut file).await;
                done.unwrap().rows_affected() > 0
            };
            let errors = errors_after(kind, damage).await.unwrap();
            assert!(!errors.is_empty(), "nobody noticed {statement}");
        }
    }
}

async fn damage_the_entries(target: &Target, assignment: &str) {
    let mut file = open_sqlite(&target.backend_url()).await.unwrap();
    let update = AssertSqlSafe(format!("UPDATE leasehold_entries SET {assignment}"));
    assert_eq!(sqlx::query(update).execute(&mut file).await.unwrap().rows_affected(), 1);
}

run_on!(a_holder_whose_owner_is_damaged_can_be_revoked: sqlite);
async fn a_holder_whose_owner_is_damaged_can_be_revoked(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = target.client();
    for assignment in ["owner = 'nobody'", "owner = 'AB' || substr(owner, 3)"] {
        let holder = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
        damage_the_entries(&target, assignment).await;
        let error = locks.lock(NAME).wait(Duration::ZERO).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
        assert!(locks.revoke(NAME, holder.token()).await.unwrap());
        assert_eq!(locks.status(NAME).await.unwrap(), None);
    }
}

// On one thread, so that both acquires get into one transaction.
run_on!(a_damaged_entry_fails_only_its_own_name_and_only_until_it_expires as one_thread: sqlite);
async fn a_damaged_entry_fails_only_its_own_name_and_only_until_it_expires(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = target.client();
    let _holder = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    damage_the_entries(&target, "mode = 'neither'").await;
    let (damaged, sound) = tokio::join!(locks.lock(NAME), locks.lock("other"));
    assert_eq!(damaged.unwrap_err().kind(), ErrorKind::Incompatible);
    sound.unwrap().release().await.unwrap();
    locks.flush().await.unwrap();

    damage_the_entries(&target, "expires_ms = -1").await;
    assert_eq!(locks.status(NAME).await.unwrap(), None);
}
