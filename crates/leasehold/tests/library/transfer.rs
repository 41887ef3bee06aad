//! Exports and imports that are interrupted, damaged, or meet data that is there.

use std::time::Duration;

use leasehold::adapter::Floors;
use leasehold::{
    ErrorKind, Fenced, Imported, Locks, MemoryBackend, MemoryStore, Name, Namespace, Query, Result,
    Resume, Store, Tasks, Transfer,
};
use leasehold_conformance::fault::{Fault, Faulty, Op, Plan};

use crate::rig::{JOB, Rig, fails_with};
use crate::task_rig::gives;

fn transfer<S: Store + Clone>(store: &S) -> Transfer<S> {
    Transfer::new(store.clone(), Namespace::default())
}

async fn export(store: &MemoryStore) -> Vec<u8> {
    let (transfer, mut file) = (transfer(store), Vec::new());
    tokio::spawn(async move { transfer.export(&mut file).await.map(|_| file) })
        .await
        .unwrap()
        .unwrap()
}

async fn import<S: Store + Clone>(store: &S, file: &[u8]) -> Result<(u64, u64, u64)> {
    let (transfer, file) = (transfer(store), file.to_vec());
    let imported = tokio::spawn(async move { transfer.import(&file[..]).await }).await.unwrap();
    imported.map(|Imported { restored, unchanged, kept, .. }| (restored, unchanged, kept))
}

async fn put(locks: &Locks, store: &MemoryStore, key: &str, value: &str) {
    locks.lock(JOB).claim(store).await.unwrap().put(key, value).await.unwrap();
}

async fn contents(store: &MemoryStore) -> String {
    let data = Locks::new(MemoryBackend::new()).unfenced(JOB, store).unwrap();
    let mut all = String::new();
    for key in data.keys(&Query::all()).await.unwrap().items {
        all += &format!(
            "{key}={} ",
            String::from_utf8(data.get(&key).await.unwrap().unwrap()).unwrap()
        );
    }
    all
}

async fn mark(store: &MemoryStore) -> u64 {
    let (namespace, name) = (Namespace::default(), Name::new(JOB).unwrap());
    store.mark(&namespace, &name, Duration::MAX).await.unwrap().unwrap().highest()
}

#[tokio::test(start_paused = true)]
async fn any_changed_byte_and_any_cut_is_noticed_before_it_is_used() {
    let rig = Rig::new();
    put(&rig.rival, &rig.sound_store, "key", "value").await;
    let file = export(&rig.sound_store).await;
    for at in 0..file.len() - 1 {
        let mut changed = file.clone();
        changed[at] ^= 1;
        for bad in [&changed[..], &file[..at]] {
            let store = MemoryStore::new();
            fails_with(ErrorKind::Invalid, import(&store, bad).await);
            assert!(["", "key=value "].contains(&&*contents(&store).await));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_that_fails_at_any_request_is_finished_by_the_next() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let earlier = export(&rig.sound_store).await;
    for step in ["a", "b", "c"] {
        task.step(step, &()).run(gives(step.repeat(600_000))).await.unwrap();
    }
    task.release().await.unwrap();
    let file = export(&rig.sound_store).await;
    let faults = [(Op::Claim, 2), (Op::Write, 5), (Op::Read, 2), (Op::RaiseFloor, 1)];
    for (op, passed) in faults.into_iter().flat_map(|(op, count)| (0..count).map(move |n| (op, n)))
    {
        let (store, plan) = (MemoryStore::new(), Plan::new());
        import(&store, &earlier).await.unwrap();
        (0..passed).for_each(|_| plan.once(op, Fault::Delay(Duration::ZERO)));
        plan.always(op, Fault::LoseReply);
        assert!(import(&Faulty::new(store.clone(), plan), &file).await.is_err(), "{op:?} {passed}");

        assert_eq!(import(&store, &file).await.unwrap().2, 0, "{op:?} {passed}");
        let tasks = Tasks::new(Locks::new(MemoryBackend::new()), store.clone());
        assert_eq!(
            tasks.steps(JOB, &Query::all()).await.unwrap().items.len(),
            3,
            "{op:?} {passed}"
        );
        assert_eq!(tasks.unfinished(&Query::all()).await.unwrap().items.len(), 1);
        assert_eq!(import(&store, &file).await.unwrap(), (0, 1, 0));
    }
}

#[tokio::test]
async fn a_later_export_replaces_an_earlier_one_and_not_the_reverse() {
    let (rig, store) = (Rig::new(), MemoryStore::new());
    let holder = rig.rival.lock(JOB).claim(&rig.sound_store).await.unwrap();
    holder.put("old", "1").await.unwrap();
    let earlier = export(&rig.sound_store).await;
    holder.delete("old").await.unwrap();
    holder.put("new", "2").await.unwrap();
    let later = export(&rig.sound_store).await;

    assert_eq!(import(&store, &earlier).await.unwrap(), (1, 0, 0));
    assert_eq!(import(&store, &later).await.unwrap(), (1, 0, 0));
    assert_eq!(import(&store, &earlier).await.unwrap(), (0, 0, 1));
    assert_eq!(contents(&store).await, "new=2 ");
    fails_with(
        ErrorKind::Fenced,
        Fenced::attach(store, holder.fence().clone()).put("late", "").await,
    );
}

#[tokio::test]
async fn what_was_written_or_deleted_since_the_export_is_kept() {
    let rig = Rig::new();
    let store = &rig.sound_store;
    put(&rig.rival, store, "key", "old").await;
    let file = export(store).await;
    put(&rig.rival, store, "key", "new").await;
    let before = mark(store).await;
    assert_eq!(import(store, &file).await.unwrap(), (0, 0, 1));
    assert_eq!((&*contents(store).await, mark(store).await), ("key=new ", before));

    rig.rival.lock(JOB).claim(store).await.unwrap().delete("key").await.unwrap();
    assert_eq!(import(store, &file).await.unwrap(), (0, 0, 1));
    assert_eq!(contents(store).await, "");
}

#[tokio::test]
async fn newer_data_with_the_lower_tokens_of_another_backend_is_kept_and_its_mark_is_raised() {
    let (old, new) = (Rig::new(), Rig::new());
    old.mark(1000).await;
    put(&old.rival, &old.sound_store, "key", "old").await;
    put(&new.rival, &new.sound_store, "key", "new").await;
    assert_eq!(import(&new.sound_store, &export(&old.sound_store).await).await.unwrap(), (0, 0, 1));
    assert_eq!(contents(&new.sound_store).await, "key=new ");
    assert_eq!(mark(&new.sound_store).await, mark(&old.sound_store).await);
}

#[tokio::test]
async fn a_move_back_replaces_what_was_left_behind() {
    let (rig, there) = (Rig::new(), MemoryStore::new());
    put(&rig.rival, &rig.sound_store, "key", "old").await;
    import(&there, &export(&rig.sound_store).await).await.unwrap();
    put(&rig.rival, &there, "key", "new").await;
    let file = export(&there).await;
    // Each try claims the name, and fails before it has removed it.
    rig.faults.always(Op::Write, Fault::Refuse);
    let impatient = transfer(&rig.store).timeout(Duration::from_millis(100));
    for _ in 0..3 {
        fails_with(ErrorKind::Unavailable, impatient.import(&file[..]).await);
    }
    assert_eq!(import(&rig.sound_store, &file).await.unwrap(), (1, 0, 0));
    assert_eq!(contents(&rig.sound_store).await, "key=new ");
}

#[tokio::test]
async fn a_copy_that_nobody_has_changed_replaces_nothing_whatever_its_mark() {
    let (rig, there) = (Rig::new(), MemoryStore::new());
    put(&rig.rival, &rig.sound_store, "key", "old").await;
    let early = export(&rig.sound_store).await;
    put(&rig.rival, &rig.sound_store, "key", "new").await;
    let third = MemoryStore::new();
    import(&third, &export(&rig.sound_store).await).await.unwrap();
    there
        .raise_floors(&Namespace::default(), None, Floors::new(1000, 1000), Duration::MAX)
        .await
        .unwrap();
    import(&there, &early).await.unwrap();
    for store in [&rig.sound_store, &third] {
        assert_eq!(import(store, &export(&there).await).await.unwrap(), (0, 0, 1));
        assert_eq!(contents(store).await, "key=new ");
    }
}

#[tokio::test]
async fn a_holder_that_claimed_long_ago_keeps_what_it_has_written_since() {
    let (old, new) = (Rig::new(), Rig::new());
    let daemon = new.claim().await;
    old.mark(1000).await;
    put(&old.rival, &old.sound_store, "key", "old").await;
    let file = export(&old.sound_store).await;
    daemon.put("key", "new").await.unwrap();
    assert_eq!(import(&new.sound_store, &file).await.unwrap(), (0, 0, 1));
    assert_eq!(contents(&new.sound_store).await, "key=new ");
}

#[tokio::test]
async fn a_move_back_brings_a_message_that_no_claim_came_with() {
    let (rig, there) = (Rig::new(), MemoryStore::new());
    rig.tasks().create(JOB, &()).await.unwrap();
    import(&there, &export(&rig.sound_store).await).await.unwrap();
    Tasks::new(rig.rival.clone(), there.clone()).send(JOB, "topic", &7).await.unwrap();
    assert_eq!(import(&rig.sound_store, &export(&there).await).await.unwrap(), (1, 0, 0));
    assert_eq!(
        rig.start(JOB).await.receive::<u32>("r", "topic").timeout(Duration::ZERO).await.unwrap(),
        7
    );
}

#[tokio::test]
async fn a_name_that_was_only_claimed_is_filled_and_its_mark_does_not_fall() {
    let (old, new) = (Rig::new(), Rig::new());
    put(&old.rival, &old.sound_store, "key", "old").await;
    new.mark(1000).await;
    assert_eq!(import(&new.sound_store, &export(&old.sound_store).await).await.unwrap(), (1, 0, 0));
    assert_eq!(contents(&new.sound_store).await, "key=old ");
    assert!(mark(&new.sound_store).await >= 1000);
}

#[tokio::test]
async fn a_message_that_came_after_an_import_is_not_overwritten() {
    let (rig, store) = (Rig::new(), MemoryStore::new());
    rig.tasks().create(JOB, &()).await.unwrap();
    import(&store, &export(&rig.sound_store).await).await.unwrap();
    let tasks = Tasks::new(rig.rival.clone(), store.clone());
    tasks.send(JOB, "topic", &7).await.unwrap();
    rig.start(JOB).await.release().await.unwrap();

    assert_eq!(import(&store, &export(&rig.sound_store).await).await.unwrap(), (0, 0, 1));
    let Ok(Resume::Running(task)) = tasks.resume(JOB).await else { panic!() };
    assert_eq!(task.receive::<u32>("r", "topic").timeout(Duration::ZERO).await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_written_during_its_export_is_read_again_or_reported() {
    for (writes, changing) in [(2, 0), (1000, 1)] {
        let rig = Rig::new();
        let holder = rig.rival.lock(JOB).claim(&rig.sound_store).await.unwrap();
        rig.faults.always(Op::Read, Fault::Delay(Duration::from_millis(5)));
        let write = async {
            for n in 0..writes {
                holder.put(&format!("{n}"), "").await.unwrap();
                tokio::time::sleep(Duration::from_millis(17)).await;
            }
        };
        let source = transfer(&rig.store);
        assert_eq!(tokio::join!(source.export(Vec::new()), write).0.unwrap().changing, changing);
    }
}
