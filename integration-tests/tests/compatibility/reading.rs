//! Finds all that `writing` has stored, and goes on working with it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use leasehold::{
    Batch, ErrorKind, Fenced, IdempotencyKey, Locks, Mode, Query, Result, StepError, Store,
    TaskStatus, Tasks, Version,
};
use serde_json::Value;

use crate::site::{FAR_OFF_MS, Server, Site};
use crate::writing::{FLOOR, Facts, ODD_NAME, SCRIPT, order, resume};

fn kind<T: Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

pub async fn check(site: &Site, facts: &Facts) {
    let (locks, store) = (site.locks(), site.store());
    check_data(&locks, &store, facts).await;
    check_tasks(&Tasks::new(locks.clone(), store), facts).await;

    let replay = site.sh(&format!("WORD=second {SCRIPT}")).await;
    assert_eq!((replay.status.code(), &*replay.stdout), (Some(3), &b"first\n\xfffirst\n"[..]));

    let Server::Postgres(database) = &site.server else { return check_leases(&locks, facts).await };
    let mut connection = database.connection().await;
    let unfenced = sqlx::raw_sql("INSERT INTO accounts VALUES (1)").execute(&mut connection).await;
    assert_eq!(unfenced.unwrap_err().as_database_error().unwrap().code().unwrap(), "LH003");
    let store = leasehold_postgres::PostgresStore::new(&database.url()).unwrap();
    let account = locks.lock("account/1").claim(&store).await.unwrap();
    let mut tx = account.begin().await.unwrap();
    sqlx::raw_sql("INSERT INTO accounts VALUES (1)").execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();
}

async fn check_data(locks: &Locks, store: &Arc<dyn Store>, facts: &Facts) {
    let attach = |fact: &str| Fenced::attach(store.clone(), facts[fact].parse().unwrap());
    for shut_out in ["stale", "outread", "pruned"] {
        assert_eq!(kind(attach(shut_out).claim().await), ErrorKind::Fenced, "{shut_out}");
    }
    attach("reader").check().await.unwrap();

    let (current, version) = (attach("current"), Version::new(facts["version"].parse().unwrap()));
    assert_eq!(current.keys(&Query::all()).await.unwrap().items, ["balance", ODD_NAME]);
    assert_eq!(current.get(ODD_NAME).await.unwrap().unwrap(), [0, 255]);
    assert_eq!(current.get("balance").await.unwrap().unwrap(), b"current");
    let change = Batch::new().require("balance", Some(version)).put("balance", "new");
    assert!(current.write(change).await.unwrap() > version);

    let next = locks.lock(ODD_NAME).claim(store).await.unwrap();
    assert_eq!(next.get("balance").await.unwrap().unwrap(), b"new");
    assert_eq!(kind(current.put("balance", "late").await), ErrorKind::Fenced);
    let permit = locks.lock("pool").permits(1).claim(store).await.unwrap();
    assert_eq!(permit.get("job").await.unwrap().unwrap(), b"in slot 0");
}

async fn check_tasks(tasks: &Tasks<Arc<dyn Store>>, facts: &Facts) {
    let (mut listed, mut next) = (BTreeMap::new(), Some(Query::all()));
    while let Some(query) = next {
        let page = tasks.all(&query).await.unwrap();
        listed.extend(page.items.into_iter().map(|task| (task.name.to_string(), task.status)));
        next = page.next;
    }
    let expected = [
        ("cancelled", TaskStatus::Cancelled),
        ("crashed", TaskStatus::Runnable),
        ("failed", TaskStatus::Failed("no stock".into())),
        ("finished", TaskStatus::Finished),
        ("parked", TaskStatus::Parked),
        ("ready", TaskStatus::Runnable),
        ("script", TaskStatus::Runnable),
        ("sleeping", TaskStatus::Suspended(Some(UNIX_EPOCH + Duration::from_millis(FAR_OFF_MS)))),
        ("suspended", TaskStatus::Suspended(None)),
    ];
    assert_eq!(listed, expected.map(|(name, status)| (name.to_owned(), status)).into());
    assert_eq!(tasks.result("finished").await.unwrap().unwrap().parse::<Value>().unwrap(), order());
    assert!(tasks.wake("suspended").await.unwrap());
    assert_eq!(resume(tasks, "suspended").await.state().unwrap(), Some("approval".to_owned()));

    assert!(!tasks.create("crashed", &order()).await.unwrap());
    assert_eq!(tasks.info("crashed").await.unwrap().unwrap().unknown[0].name, "unknown");
    let task = resume(tasks, "crashed").await;
    assert_eq!((task.input().unwrap(), task.state().unwrap()), (order(), Some([1, 2])));
    let never = |_| -> Ready<Result<String, StepError>> { panic!("it ran again") };
    assert_eq!(task.step("applied", &order()).run(never).await.unwrap(), "receipt");
    assert_eq!(kind(task.step("failed", &()).run(never).await), ErrorKind::StepFailed);
    let echo = |key: IdempotencyKey| ready(Ok::<_, StepError>(key.to_string()));
    assert_eq!(task.step("unknown", &()).rerun().run(echo).await.unwrap(), facts["key"]);
    task.finish(&()).await.unwrap();
}

/// As in a rolling upgrade: the holders and the waiter are older programs.
async fn check_leases(locks: &Locks, facts: &Facts) {
    let status = async |name| locks.status(name).await.unwrap().unwrap();
    let try_once = |name| locks.lock(name).wait(Duration::ZERO);
    for name in ["held", "read", "busy pool"] {
        assert_eq!(kind(try_once(name).await), ErrorKind::Busy, "{name}");
    }
    assert_eq!(kind(try_once("busy pool").permits(1).await), ErrorKind::Busy);
    assert_eq!(kind(try_once("busy pool").permits(2).await), ErrorKind::Invalid);
    let _third = try_once("read").shared().await.unwrap();
    let modes = Vec::from_iter(status("read").await.holders.iter().map(|holder| holder.mode));
    assert_eq!(modes, [Mode::Reader; 3]);

    let (held, mut token) = (status("held").await, facts["holder"].parse().unwrap());
    assert_eq!((held.holders[0].token, held.waiters), (Some(token), 1));
    for label in ["host:1", "next"] {
        let holder = status("held").await.holders.remove(0);
        assert!(holder.token >= Some(token) && holder.label.unwrap() == label);
        token = holder.token.unwrap();
        assert!(locks.revoke("held", token).await.unwrap());
    }
    assert!(token.get() > FLOOR && try_once("held").await.unwrap().token() > token);
}
