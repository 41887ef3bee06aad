//! Coalescing calls into requests.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use leasehold::ErrorKind::{Denied, Indeterminate, Invalid};
use leasehold::adapter::{BatchSender, Batcher, retry};
use leasehold::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{fails_with, ms};
use crate::runtimes::runtime;

const ROUND_TRIP: Duration = ms(10);
const TIMEOUT: Duration = ms(30_000);
const FAILS_ALONE: u32 = 100;
const FAILS_THE_REQUEST: u32 = 200;
const GETS_NO_REPLY: u32 = 300;
const URGENT: u32 = 400;
/// These have one subject.
const CROWD: Range<u32> = 1000..9000;

/// Doubles numbers. Equal ones may not share a request. Keeps the requests, and counts the replies.
#[derive(Default)]
struct Doubler(Mutex<Vec<(Vec<u32>, Duration)>>, AtomicUsize);

impl BatchSender for Doubler {
    type Call = u32;
    type Reply = u32;
    const MAX_CALLS: usize = 3;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_SEND_INLINE: bool = true;

    fn fits(batch: &[u32], call: &u32) -> bool {
        !batch.contains(call)
    }

    fn subject(call: &u32) -> Option<u64> {
        CROWD.contains(call).then_some(1)
    }

    fn is_urgent(call: &u32) -> bool {
        *call == URGENT
    }

    async fn send(&self, batch: Vec<u32>, timeout: Duration) -> Result<Vec<Result<u32>>> {
        self.0.lock().push((batch.clone(), timeout));
        sleep(ROUND_TRIP).await;
        self.1.fetch_add(1, Relaxed);
        if batch.contains(&FAILS_THE_REQUEST) {
            return Err(Error::new(Denied, "for all"));
        }
        let answered = batch.into_iter().take_while(|call| *call != GETS_NO_REPLY);
        let reply = |call| (call != FAILS_ALONE).then_some(call * 2);
        Ok(answered.map(|call| reply(call).ok_or(Error::invalid("for one"))).collect())
    }
}

fn batches(batcher: &Batcher<Doubler>) -> Vec<Vec<u32>> {
    batcher.sender().0.lock().iter().map(|(batch, _)| batch.clone()).collect()
}

async fn call_all<const N: usize>(batcher: &Batcher<Doubler>, calls: [u32; N]) -> [Result<u32>; N] {
    join_all(calls.map(|call| batcher.call(call, TIMEOUT))).await.try_into().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_lone_call_is_not_delayed_and_leaves_no_task() {
    let (batcher, started) = (Batcher::new(Doubler::default()), Instant::now());
    assert_eq!(batcher.call(1, TIMEOUT).await.unwrap(), 2);
    assert_eq!(started.elapsed(), ROUND_TRIP);
    assert_eq!(Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn calls_share_a_bounded_number_of_bounded_requests() {
    let (batcher, started) = (Batcher::new(Doubler::default()), Instant::now());
    let calls = [1, 2, 3, 4, 5, 6, 7, 8];
    assert_eq!(call_all(&batcher, calls).await.map(Result::unwrap), calls.map(|call| call * 2));
    assert_eq!(batches(&batcher), [vec![1], vec![2, 3, 4], vec![5, 6, 7], vec![8]]);
    assert_eq!(started.elapsed(), ROUND_TRIP * 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_does_not_fit_leads_the_next_request() {
    let batcher = Batcher::new(Doubler::default());
    let calls = [9, 1, 1, 2, 3, 4];
    assert_eq!(call_all(&batcher, calls).await.map(Result::unwrap), calls.map(|call| call * 2));
    assert_eq!(batches(&batcher), [vec![9], vec![1, 2, 3], vec![1, 4]]);
}

#[tokio::test(start_paused = true)]
async fn urgent_calls_go_first_and_a_crowd_takes_turns_with_the_others() {
    let batcher = Batcher::new(Doubler::default());
    let replies = call_all(&batcher, [9, 1000, 1001, 1002, 1003, 1, 2, URGENT]).await;
    assert!(replies.iter().all(Result::is_ok));
    assert_eq!(
        batches(&batcher),
        [vec![9], vec![URGENT, 1000, 1], vec![2, 1001, 1002], vec![1003]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_behind_others_is_not_charged_to_the_timeout() {
    let (batcher, started) = (Batcher::new(Doubler::default()), Instant::now());
    let call = |number| {
        let batcher = &batcher;
        retry(ROUND_TRIP * 10, move |timeout| batcher.call(number, timeout))
    };
    assert!(join_all(CROWD.take(600).map(call)).await.iter().all(Result::is_ok));
    assert_eq!((started.elapsed(), batches(&batcher).concat().len()), (ROUND_TRIP * 100, 600));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_is_not_sent_and_the_shortest_limit_counts() {
    let batcher = Batcher::new(Doubler::default());
    assert!(call_all(&batcher, [9, 1]).now_or_never().is_none());
    join_all([batcher.call(2, ms(500)), batcher.call(3, ms(200))]).await;
    assert_eq!(*batcher.sender().0.lock(), [(vec![9], TIMEOUT), (vec![2, 3], ms(200))]);
}

#[tokio::test(start_paused = true)]
async fn a_request_under_way_outlives_its_caller() {
    let batcher = Batcher::new(Doubler::default());
    assert!(batcher.call(1, TIMEOUT).now_or_never().is_none());
    assert!(batcher.call_alone(2, TIMEOUT).now_or_never().is_none());
    sleep(ROUND_TRIP * 2).await;
    assert_eq!(batcher.sender().1.load(Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn errors_reach_those_they_concern() {
    let batcher = Batcher::new(Doubler::default());
    let [_, failed, passed, unanswered] =
        call_all(&batcher, [9, FAILS_ALONE, 1, GETS_NO_REPLY]).await;
    fails_with(Invalid, failed);
    assert_eq!(passed.unwrap(), 2);
    fails_with(Indeterminate, unanswered);

    let [_, together @ ..] = call_all(&batcher, [9, 1, FAILS_THE_REQUEST]).await;
    for result in together {
        fails_with(Denied, result);
    }
}

#[test]
fn a_batcher_outlives_the_runtime_of_its_workers() {
    let batcher = Batcher::new(Doubler::default());
    runtime().block_on(async { assert!(call_all(&batcher, [1, 2]).now_or_never().is_none()) });
    let reply = runtime().block_on(async { timeout(TIMEOUT, batcher.call(3, TIMEOUT)).await });
    assert_eq!(reply.unwrap().unwrap(), 6);
}

#[test]
fn workers_on_a_runtime_that_idles_hold_up_no_other() {
    let (batcher, idle) = (Batcher::new(Doubler::default()), runtime());
    idle.block_on(async { assert!(call_all(&batcher, [1, 2, 3]).now_or_never().is_none()) });
    let reply = runtime().block_on(async { timeout(TIMEOUT, batcher.call(4, TIMEOUT)).await });
    assert_eq!(reply.unwrap().unwrap(), 8);
}
