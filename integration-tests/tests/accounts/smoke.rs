//! Uses everything that a backend and a store offer.

use std::time::Duration;

use integration_tests::{SOON, Waiter, resume};
use leasehold::adapter::{Floors, Usage};
use leasehold::{
    Batch, ErrorKind, Locks, Name, Prune, Query, Resume, Task, Tasks, Token, Transfer,
};
use tokio::time::sleep;

use super::clients::{locks, store};

pub async fn everything(backend_url: &str, store_url: &str) {
    let (ours, theirs) = (locks(backend_url), locks(backend_url));
    tokio::join!(contend_and_renew(&ours, &theirs), share_and_operate(&ours, &theirs));
    use_store(&ours, store_url).await;
    run_and_prune_a_task(&ours, store_url).await;
    talk_to_a_worker(&ours, store_url).await;
    run_a_job_and_restore_it(&ours, store_url).await;
}

/// One fenced write.
pub async fn briefly(url: &str) {
    let data = locks(url).lock("brief").claim(&store(url)).await.unwrap();
    data.put("key", url).await.unwrap();
    assert_eq!(data.get("key").await.unwrap().unwrap(), url.as_bytes());
    data.release().await.unwrap();
}

async fn contend_and_renew(ours: &Locks, theirs: &Locks) {
    let ttl = Duration::from_secs(4);
    let holder = ours.lock("contended").ttl(ttl).await.unwrap();
    let waiter = Waiter::queue(theirs.lock("contended"), ours, "contended").await;
    sleep(ttl).await;
    holder.check().unwrap();
    holder.release().await.unwrap();
    let next = waiter.granted_within(SOON).await;
    assert!(next.token() > holder.token());
    next.release().await.unwrap();
}

async fn share_and_operate(ours: &Locks, theirs: &Locks) {
    let first = ours.lock("shared").shared().await.unwrap();
    let second = theirs.lock("shared").shared().await.unwrap();
    let waiter = Waiter::queue(theirs.lock("shared"), ours, "shared").await;
    let listed = ours.list(&Query::prefix("sha")).await.unwrap().items;
    assert_eq!(Vec::from_iter(listed.iter().map(|lock| lock.holders.len())), [2]);
    first.release().await.unwrap();
    assert!(ours.ask_to_stop("shared", second.token()).await.unwrap());
    assert!(ours.revoke("shared", second.token()).await.unwrap());
    let writer = waiter.granted_within(SOON).await;
    writer.release().await.unwrap();

    let floor = Token::new(writer.token().get() + 1_000_000_000).unwrap();
    ours.raise_floor(&Name::new("shared").unwrap(), floor).await.unwrap();
    let raised = ours.lock("shared").await.unwrap();
    assert!(raised.token() > floor);
    raised.release().await.unwrap();
}

async fn use_store(locks: &Locks, url: &str) {
    let store = store(url);
    let data = locks.lock("data").claim(&store).await.unwrap();
    let version = data.put("old", "1").await.unwrap();
    let batch = Batch::new().require("old", Some(version)).delete("old").put("new", "2");
    data.write(batch).await.unwrap();
    assert_eq!(data.keys(&Query::all()).await.unwrap().items, ["new"]);
    data.release().await.unwrap();

    let reader = locks.lock("data").shared().claim(&store).await.unwrap();
    assert_eq!(reader.get("new").await.unwrap().unwrap(), b"2");
    reader.release().await.unwrap();
    let stale = leasehold::Fenced::attach(store.clone(), data.fence().clone());
    assert_eq!(stale.put("new", "3").await.unwrap_err().kind(), ErrorKind::Fenced);
    locks.lock("job/idle").claim(&store).await.unwrap().release().await.unwrap();
}

async fn run_and_prune_a_task(locks: &Locks, url: &str) {
    let tasks = Tasks::new(locks.clone(), store(url));
    tasks.create("job/1", &7).await.unwrap();
    let task = resume(&tasks, "job/1").await;
    let effect = |_| async { std::io::Result::Ok(8) };
    let result: u32 = task.step("add", &7).run(effect).await.unwrap();
    task.checkpoint(&result).await.unwrap();
    task.finish(&result).await.unwrap();
    assert_eq!(tasks.steps("job/1", &Query::all()).await.unwrap().items.len(), 1);

    let everything = Prune::older_than(Duration::ZERO).prefix("job/").marks(true);
    let pruned = tasks.prune(&everything).await.unwrap();
    assert_eq!((pruned.tasks, pruned.marks), (1, 1));
}

async fn run_a_job_and_restore_it(locks: &Locks, url: &str) {
    let (store, namespace) = (store(url), locks.namespace());
    let tasks = Tasks::new(locks.clone(), store.clone());
    let call = || tasks.resume_once_per(locks.lock("nightly"), Duration::from_secs(3600));
    let Ok(Resume::Running(task)) = call().await else { panic!() };
    let version = task.data().put("key", "").await.unwrap().get();
    task.finish(&()).await.unwrap();

    let transfer = Transfer::new(store.clone(), namespace.clone()).prefix("nightly").timeout(SOON);
    let mut file = Vec::new();
    transfer.export(&mut file).await.unwrap();
    tasks.prune(&Prune::older_than(Duration::ZERO).prefix("nightly")).await.unwrap();
    store.raise_floors(namespace, Some(&[]), Floors::new(0, version + 100), SOON).await.unwrap();
    assert_eq!(transfer.import(&file[..]).await.unwrap().restored, 1);
    assert!(matches!(call().await, Ok(Resume::Finished(_))));
    assert_eq!(store.usage(namespace, SOON).await.unwrap(), Usage::Used);
}

pub async fn talk_to_a_worker(locks: &Locks, url: &str) {
    let tasks = Tasks::new(locks.clone(), store(url));
    let talk = async {
        for name in ["chat/1", "chat/2"] {
            tasks.create(name, &()).await.unwrap();
            tasks.send(name, "turn", name).await.unwrap();
            assert_eq!(tasks.wait::<String>(name).timeout(SOON).await.unwrap(), name);
        }
    };
    let echo = |task: Task<_>| async move {
        task.finish(&task.receive::<String>("1", "turn").suspend().await?).await
    };
    tasks.worker("chat/").run(talk, echo).await.unwrap();
}
