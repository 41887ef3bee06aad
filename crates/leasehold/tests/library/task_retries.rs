//! A step's retries and its time limit.

use std::collections::HashSet;
use std::future::pending;

use leasehold::{Backoff, ErrorKind, IdempotencyKey, StepError};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, Rig, fails_with, ms};
use crate::task_rig::gives;

#[derive(Clone, Copy)]
enum Answer {
    Refuses,
    Hangs,
    Declines,
}
use Answer::*;

/// Gives these answers in turn, and then succeeds.
struct Remote(&'static [Answer], Mutex<Vec<(IdempotencyKey, Instant)>>);

impl Remote {
    fn new(answers: &'static [Answer]) -> Self {
        Self(answers, Mutex::default())
    }

    async fn call(&self, key: IdempotencyKey) -> Result<u32, StepError> {
        let answer = self.0.get(self.calls());
        self.1.lock().push((key, Instant::now()));
        match answer {
            None => Ok(7),
            Some(Refuses) => Err(StepError::not_applied("refused")),
            Some(Declines) => Err(StepError::failed("declined")),
            Some(Hangs) => pending().await,
        }
    }

    fn calls(&self) -> usize {
        self.1.lock().len()
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_share_one_key_and_their_pauses_double_up_to_the_most() {
    let (rig, remote) = (Rig::new(), Remote::new(&[Refuses; 4]));
    let (task, backoff) =
        (rig.start(JOB).await, Backoff::new(4).first_pause(ms(1000)).max_pause(ms(4000)));
    assert_eq!(task.step("call", &()).retry(backoff).run(|key| remote.call(key)).await.unwrap(), 7);
    fails_with(ErrorKind::Invalid, task.step("call", &()).run(gives(1)).await);
    let calls = remote.1.lock();
    assert_eq!(HashSet::<_>::from_iter(calls.iter().map(|call| call.0)).len(), 1);
    for (pair, most) in calls.windows(2).zip([1000, 2000, 4000, 4000]) {
        assert!((ms(most / 2)..=ms(most + 1)).contains(&(pair[1].1 - pair[0].1)), "{calls:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_what_the_policy_allows_is_retried() {
    use ErrorKind::{StepFailed, Unavailable, UnknownOutcome};
    let cases: [(&[Answer], bool, _, usize); 7] = [
        (&[Refuses; 3], false, Err(Unavailable), 3),
        (&[Refuses, Declines], true, Err(StepFailed), 2),
        (&[Refuses, Hangs], false, Err(UnknownOutcome), 2),
        (&[Hangs, Refuses], true, Ok(7), 3),
        (&[Hangs; 3], true, Err(UnknownOutcome), 3),
        (&[Hangs, Refuses, Refuses], true, Err(UnknownOutcome), 3),
        (&[], false, Ok(7), 1),
    ];
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    for (number, (answers, reruns, expected, calls)) in cases.into_iter().enumerate() {
        let remote = Remote::new(answers);
        let step = task.step(number.to_string(), &()).retry(Backoff::new(2)).timeout(ms(500));
        let result = if reruns { step.rerun() } else { step }.run(|key| remote.call(key)).await;
        assert_eq!((result.map_err(|it| it.kind()), remote.calls()), (expected, calls), "{number}");
    }
}

/// On the wall clock, since the time of the first attempt is stored.
#[tokio::test]
async fn no_retry_comes_after_the_remote_system_may_have_forgotten_the_key() {
    let (rig, remote) = (Rig::new(), Remote::new(&[Hangs]));
    let task = rig.start(JOB).await;
    let step = task.step("call", &()).rerun_within(ms(40)).timeout(ms(1));
    let result = step.retry(Backoff::new(5).first_pause(ms(100))).run(|key| remote.call(key)).await;
    assert_eq!(
        (fails_with(ErrorKind::UnknownOutcome, result).kind(), remote.calls()),
        (ErrorKind::UnknownOutcome, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_step_that_asks_does_so_before_it_tries_again() {
    let (rig, remote) = (Rig::new(), Remote::new(&[Hangs]));
    let task = rig.start(JOB).await;
    let step = task.step("call", &()).timeout(ms(500)).retry(Backoff::new(1));
    let result = step.run_or_ask(|key| remote.call(key), async |_| Ok::<_, StepError>(Some(9)));
    assert_eq!((result.await.unwrap(), remote.calls()), (9, 1));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_ends_the_pause_and_leaves_nothing_unknown() {
    let (rig, remote) = (Rig::new(), Remote::new(&[Refuses]));
    let (task, began) = (rig.start(JOB).await, Instant::now());
    let step = task.step("call", &()).retry(Backoff::new(1).first_pause(ms(60_000)));
    let stop = async {
        sleep(ms(1000)).await;
        task.stop();
    };
    let (result, ()) = tokio::join!(step.run(|key| remote.call(key)), stop);
    fails_with(ErrorKind::Unavailable, result);
    task.release().await.unwrap();
    assert_eq!(
        (began.elapsed(), remote.calls(), rig.info(JOB).await.unknown.len()),
        (ms(1000), 1, 0)
    );
}
