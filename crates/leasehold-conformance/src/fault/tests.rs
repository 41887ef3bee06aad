//! Each fault does what it says, and each method reaches the adapter.

use std::time::Duration;

use leasehold::ErrorKind::{Denied, Indeterminate, Invalid, Unavailable};
use leasehold::adapter::{Keyspace, Lane, Removal, Request, Verdict, View, Write, async_trait};
use leasehold::{Backend, Batch, MemoryBackend, MemoryStore, Namespace, Result, Store};
use tokio::time::{Instant, sleep, timeout};

use super::{Call, Fault, Faulty, Hook, Op, Pause, Plan, Reply};
use crate::store::Setup;
use crate::support::{TIMEOUT, fails_with, name, token};

const SECOND: Duration = Duration::from_secs(1);

/// A backend behind two plans. The inner one tells what has arrived.
type Observed = Faulty<Faulty<MemoryBackend>>;

fn observed(fault: Fault) -> Observed {
    let backend = Faulty::new(Faulty::default(), Plan::new());
    backend.hook().once(Op::RaiseFloor, fault);
    backend
}

fn arrivals(backend: &Observed) -> Vec<Instant> {
    backend.inner().hook().sent(Op::RaiseFloor)
}

fn request() -> Request {
    Request::new(Keyspace::new(Namespace::default()), name("job"), TIMEOUT)
}

async fn raise_floor(backend: &impl Backend) -> Result<()> {
    backend.raise_floor(&request().keyspace, &name("job"), token(1), TIMEOUT).await
}

#[tokio::test(start_paused = true)]
async fn each_fault_arrives_and_is_answered_as_it_says() {
    // The seconds at which copies arrive, and the second and the error of the answer.
    let expected: [(_, &[u64], _); _] = [
        (Fault::Refuse, &[], Some((0, Some(Unavailable)))),
        (Fault::LoseRequest, &[], Some((0, Some(Indeterminate)))),
        (Fault::LoseReply, &[0], Some((0, Some(Indeterminate)))),
        (Fault::LandLate(SECOND), &[1], Some((0, Some(Indeterminate)))),
        (Fault::Duplicate(SECOND), &[0, 1], Some((0, None))),
        (Fault::Fail(Denied), &[], Some((0, Some(Denied)))),
        (Fault::Hang, &[], None),
        (Fault::Delay(SECOND), &[1], Some((2, None))),
        (Fault::SlowRequest(SECOND), &[1], Some((1, None))),
        (Fault::SlowReply(SECOND), &[0], Some((1, None))),
        (Fault::Queued(SECOND), &[1], Some((1, None))),
    ];
    for (fault, arrives, answer) in expected {
        let (backend, start) = (observed(fault.clone()), Instant::now());
        let outcome = timeout(TIMEOUT, raise_floor(&backend)).await.ok();
        let outcome = outcome.map(|it| (start.elapsed().as_secs(), it.err().map(|it| it.kind())));
        sleep(TIMEOUT).await;
        let arrived = Vec::from_iter(arrivals(&backend).iter().map(|at| (*at - start).as_secs()));
        assert_eq!((&arrived[..], outcome), (arrives, answer), "{fault:?}");
        raise_floor(&backend).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_the_request_or_its_reply_until_it_is_resumed() {
    for (fault, applied) in [(Fault::PauseRequest as fn(_) -> _, 0), (Fault::PauseReply, 1)] {
        let pause = Pause::new();
        let backend = observed(fault(pause.clone()));
        let mut raising = Box::pin(raise_floor(&backend));
        assert!(timeout(TIMEOUT, pause.reached()).await.is_err());
        assert!(timeout(TIMEOUT, &mut raising).await.is_err());
        timeout(TIMEOUT, pause.reached()).await.unwrap();
        assert_eq!(arrivals(&backend).len(), applied);

        pause.resume();
        timeout(TIMEOUT, raising).await.unwrap().unwrap();
        assert_eq!(arrivals(&backend).len(), 1);
    }
}

/// Which of the optional methods were answered by the adapter, whose `inspect` fails.
async fn optional_methods_of_backend(backend: impl Backend) -> [bool; 3] {
    let (waiter, namespace) = (backend.ticket(request()), Namespace::default());
    backend.ticket(request()).acquire(TIMEOUT).await.unwrap();
    waiter.acquire(TIMEOUT).await.unwrap();
    [
        waiter.queued_token().is_some(),
        backend
            .inspect(&namespace, TIMEOUT)
            .await
            .iter()
            .any(|it| it.verdict == Verdict::NotChecked),
        backend.erase(&namespace, TIMEOUT).await.is_ok(),
    ]
}

/// Like [`optional_methods_of_backend`].
async fn optional_methods_of_store(store: impl Store) -> [bool; 6] {
    let (setup, batch) = (Setup::new(store), Batch::new());
    let (store, namespace, fence) = (&setup.store, &setup.namespace, setup.writer("job", 1));
    store.claim(&fence, TIMEOUT).await.unwrap();
    let in_lane = store.write_in_lane(&fence, Lane::new(0), Write::new(&batch, 0, b""), TIMEOUT);
    let removal = Removal::new(namespace, fence.name(), Default::default(), false);
    [
        in_lane.await.unwrap().is_some(),
        store.get_many(View::fenced(&fence), &["key"], TIMEOUT).await.unwrap().head.is_some(),
        store.mark(namespace, fence.name(), TIMEOUT).await.is_ok(),
        store.remove(removal, TIMEOUT).await.is_ok(),
        store.inspect(namespace, TIMEOUT).await.iter().any(|it| it.verdict == Verdict::NotChecked),
        store.erase(namespace, TIMEOUT).await.is_ok(),
    ]
}

#[tokio::test]
async fn optional_methods_reach_the_adapter_unless_they_are_left_out() {
    let inner = Plan::new();
    inner.always(Op::Inspect, Fault::Refuse);
    let backend = Faulty::new(Faulty::new(MemoryBackend::new(), inner.clone()), Plan::new());
    assert_eq!(optional_methods_of_backend(backend.clone()).await, [true; _]);
    assert_eq!(optional_methods_of_backend(backend.without_optional_methods()).await, [false; _]);

    let store = Faulty::new(Faulty::new(MemoryStore::new(), inner), Plan::new());
    assert_eq!(optional_methods_of_store(store.clone()).await, [true; _]);
    assert_eq!(optional_methods_of_store(store.without_optional_methods()).await, [false; _]);
}

#[derive(Debug)]
struct AnswersWithText;

#[async_trait]
impl Hook for AnswersWithText {
    async fn send(&self, _: Call) -> Result<Reply> {
        Ok(Reply::new("done"))
    }
}

#[tokio::test]
async fn a_reply_of_the_wrong_type_is_an_error() {
    let backend = Faulty::new(MemoryBackend::new(), AnswersWithText);
    let error = fails_with(Invalid, raise_floor(&backend).await);
    assert!(error.to_string().contains("raise_floor"), "{error}");
}
