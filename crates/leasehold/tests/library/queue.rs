//! The pure rules of a name's queue. Time is a number of seconds.

use std::time::Duration;

use leasehold::adapter::Standing::{Busy, Holds, Waits};
use leasehold::adapter::{Keyspace, Queue, QueueEntry, Request, Standing};
use leasehold::{ErrorKind, Mode, Name, Namespace, Token};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const TTL: Duration = at(10);

const fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn token(number: u64) -> Token {
    Token::new(number).unwrap()
}

fn request(mode: Mode) -> Request {
    let mut request =
        Request::new(Keyspace::new(Namespace::default()), Name::new("job").unwrap(), TTL);
    request.mode = mode;
    request
}

#[derive(Default)]
struct Lock {
    queue: Queue<Duration>,
    last_token: u64,
}

impl Lock {
    /// All join at time 0, and so have the tokens from 1.
    fn joined_by<const N: usize>(modes: [Mode; N]) -> (Self, [Request; N]) {
        let (mut lock, requests) = (Self::default(), modes.map(request));
        requests.iter().for_each(|request| _ = lock.acquire(request, 0));
        (lock, requests)
    }

    fn acquire(&mut self, request: &Request, now: u64) -> Standing {
        self.queue.acquire(request, &mut self.last_token, at(now)).unwrap()
    }

    fn holders(&self, now: u64) -> Vec<u64> {
        self.queue.holders(at(now)).map(|holder| holder.token.get()).collect()
    }
}

#[test]
fn a_reader_does_not_overtake_a_waiting_writer() {
    use Mode::{Reader, Writer};
    let (mut lock, requests) = Lock::joined_by([Reader, Reader, Writer, Reader, Reader, Writer]);
    let mut turns = Vec::new();
    for request in &requests {
        turns.push(lock.holders(0));
        assert!(lock.queue.release(request.owner, at(0)));
    }
    assert_eq!(turns, [&[1, 2][..], &[2], &[3], &[4, 5], &[5], &[6]]);
    assert!(lock.queue.is_free(at(0)));
}

#[test]
fn a_resent_acquire_keeps_its_token_and_extends_its_entry() {
    let (mut lock, [holder, waiter]) = Lock::joined_by([Mode::Writer; 2]);
    assert_eq!(lock.acquire(&waiter, 9), Waits(token(2)));
    assert_eq!(lock.queue.next_expiry_ahead(waiter.owner, at(9)), Some(at(1)));
    assert_eq!(lock.acquire(&holder, 9), Holds(token(1)));
    let status = lock.queue.status(&holder.name, at(18)).unwrap();
    assert_eq!((status.holders[0].remaining, status.waiters), (Some(at(1)), 1));
}

#[test]
fn an_entry_is_gone_at_its_expiry_and_its_owner_starts_at_the_back() {
    let (mut lock, [stalled, waiter]) = Lock::joined_by([Mode::Writer; 2]);
    lock.acquire(&waiter, 5);
    assert_eq!((lock.holders(9), lock.holders(10)), (vec![1], vec![2]));
    assert!(!lock.queue.clone().release(stalled.owner, at(10)));
    assert_eq!(lock.queue.renew(stalled.owner, TTL, at(10)), None);
    assert_eq!(lock.acquire(&stalled, 10), Waits(token(3)));
    assert_eq!(lock.queue.status(&stalled.name, at(20)), None);
}

#[test]
fn a_request_that_may_not_wait_leaves_no_entry() {
    let (mut lock, _) = Lock::joined_by([Mode::Reader]);
    let [mut writer, mut reader] = [Mode::Writer, Mode::Reader].map(request);
    (writer.queue, reader.queue) = (false, false);
    assert_eq!(lock.acquire(&writer, 0), Busy);
    assert_eq!(lock.queue.entry(writer.owner), None);
    assert!(matches!(lock.acquire(&reader, 0), Holds(_)));
}

#[test]
fn only_a_holder_is_revoked() {
    let (mut lock, _) = Lock::joined_by([Mode::Writer; 2]);
    assert!(!lock.queue.revoke(token(2), at(0)));
    assert!(lock.queue.revoke(token(1), at(0)));
    assert_eq!(lock.holders(0), [2]);
}

#[test]
fn extreme_values_overflow_nothing() {
    let (mut lock, mut request) = (Lock::default(), request(Mode::Writer));
    for mut last_token in [Token::MAX.get(), u64::MAX] {
        let error = lock.queue.acquire(&request, &mut last_token, at(1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    request.ttl = Duration::MAX;
    assert_eq!(lock.acquire(&request, 1), Holds(token(1)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The SQLite backend relies on this. The last request has no entry yet.
    #[test]
    fn an_entry_with_the_first_and_the_first_writer_decides_as_the_whole_queue_does(
        are_writers in prop::collection::vec(prop::bool::weighted(0.3), 1..8),
    ) {
        let mode = |is_writer| if is_writer { Mode::Writer } else { Mode::Reader };
        let requests = Vec::from_iter(are_writers.into_iter().map(mode).map(request));
        let stored = requests[..requests.len() - 1].iter().zip(1..).map(|(request, number)| {
            QueueEntry::new(request.owner, request.mode, token(number), "".into(), TTL)
        });
        let all = Vec::from_iter(stored);
        let first_writer = all.iter().find(|entry| entry.mode == Mode::Writer);
        for (request, number) in requests.iter().zip(1..) {
            let part = all.iter().filter(|entry| {
                entry.owner == request.owner || [all.first(), first_writer].contains(&Some(entry))
            });
            let [whole, part] = [all.clone(), part.cloned().collect()].map(|entries| {
                let queue = Queue::new(entries);
                let revoked = queue.clone().revoke(token(number), at(0));
                (revoked, Lock { queue, last_token: 100 }.acquire(request, 0))
            });
            prop_assert_eq!(part, whole);
        }
    }
}
