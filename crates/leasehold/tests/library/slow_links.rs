//! A large value gets the time that its link needs, and a server that does not answer gets no more.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use leasehold::adapter::async_trait;
use leasehold::{Error, ErrorKind, Fenced, MemoryStore, Result, Resume, TaskStatus};
use leasehold_conformance::fault::{Call, Fault, Faulty, Hook, Op, Reply};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, Rig, fails_with};

const LARGE: &str = "large";

/// Requests for the key [`LARGE`] take this long, and time out as an adapter's do. It counts them.
#[derive(Debug)]
struct Takes(Duration, AtomicUsize);

#[async_trait]
impl Hook for Takes {
    async fn send(&self, call: Call) -> Result<Reply> {
        let writes_it = |write: leasehold::adapter::Write<'_>| {
            write.batch.changes().any(|(key, _)| key == LARGE)
        };
        if call.write().map_or(call.to_string().contains(LARGE), writes_it) {
            self.1.fetch_add(1, Relaxed);
            sleep(self.0.min(call.timeout())).await;
            if call.timeout() < self.0 {
                return Err(Error::new(ErrorKind::Indeterminate, "no answer in time"));
            }
        }
        call.send().await
    }
}

async fn claim(rig: &Rig, seconds: u64) -> Fenced<Faulty<MemoryStore, Takes>> {
    let store = Faulty::new(rig.sound_store.clone(), Takes(Duration::from_secs(seconds), 0.into()));
    rig.locks.lock(JOB).claim(&store).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_value_crosses_a_slow_link_both_ways_and_the_writes_behind_it_wait() {
    let (rig, value) = (Rig::new(), vec![7; 16 << 20]);
    let data = claim(&rig, 60).await;
    tokio::try_join!(data.put(LARGE, value.clone()), data.put("small", "1")).unwrap();
    assert_eq!(data.store().hook().1.load(Relaxed), 2, "further copies would fill the link");
    assert!(data.get(LARGE).await.unwrap() == Some(value.clone()));
    let outside = rig.locks.unfenced(JOB, data.store()).unwrap();
    assert!(outside.get(LARGE).await.unwrap() == Some(value));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_never_ends_gets_no_more_time_than_its_size_explains() {
    let rig = Rig::new();
    let (data, began) = (claim(&rig, 100_000).await, Instant::now());
    fails_with(ErrorKind::Unavailable, data.get(LARGE).await);
    assert!(began.elapsed() < Duration::from_secs(15 * 60), "{:?}", began.elapsed());

    let began = Instant::now();
    fails_with(ErrorKind::Indeterminate, data.put(LARGE, "a few bytes").await);
    assert!(began.elapsed() < Duration::from_secs(6), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_server_that_answers_nothing_gets_only_the_timeout() {
    let rig = Rig::new();
    let (data, began) = (rig.claim().await, Instant::now());
    rig.faults.always(Op::Read, Fault::Hang);
    fails_with(ErrorKind::Unavailable, data.get(LARGE).await);
    assert!(began.elapsed() < Duration::from_secs(6), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_that_cannot_be_loaded_is_no_unclean_end() {
    let rig = Rig::new();
    let tasks = rig.tasks().park_after(2);
    let task = rig.start(JOB).await;
    task.checkpoint("saved").await.unwrap();
    task.release().await.unwrap();

    for _ in 0..3 {
        // The task's record comes first.
        rig.faults.once(Op::Read, Fault::Delay(Duration::ZERO));
        rig.faults.always(Op::Read, Fault::Refuse);
        fails_with(ErrorKind::Unavailable, tasks.resume(JOB).await);
        rig.faults.heal();
    }
    let info = rig.info(JOB).await;
    assert_eq!((info.status, info.unclean_ends), (TaskStatus::Runnable, 0));
    let Resume::Running(task) = tasks.resume(JOB).await.unwrap() else { panic!("it is parked") };
    assert_eq!(task.state::<String>().unwrap().unwrap(), "saved");
}
