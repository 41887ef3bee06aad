//! Sending and receiving. A store that refuses posts as `Invalid` passes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Prune, Query, Result, Resume, Task, TaskStatus, Tasks};

use super::{AnyStore, Breakpoint, Setup, running};
use crate::fault::{Fault, Faulty, Op, Pause, Plan};
use crate::support::{TIMEOUT, fails_with};

const CHAT: &str = "chat";

impl Setup {
    /// Creates the task, and tells whether the store takes messages.
    async fn open_chat(&self) -> bool {
        self.tasks.create(CHAT, &()).await.unwrap();
        let sent = self.tasks.send(CHAT, "unread", &()).await;
        !sent.is_err_and(|error| error.kind() == ErrorKind::Invalid)
    }

    fn with_faults(&self, plan: &Plan) -> Tasks<AnyStore> {
        Tasks::new(self.locks.clone(), Arc::new(Faulty::new(Arc::clone(&self.store), plan.clone())))
    }

    async fn say(&self, text: &str) {
        assert!(self.tasks.send(CHAT, "turn", text).await.unwrap());
    }
}

async fn now(task: &Task<AnyStore>, step: &str) -> Result<String> {
    task.receive(step, "turn").timeout(Duration::ZERO).await
}

pub async fn messages_of_many_senders_arrive_once_and_in_each_senders_order(setup: Setup) {
    if !setup.open_chat().await {
        return;
    }
    let (senders, each, task) = (10, 5, setup.start(CHAT).await);
    let send = async |sender: usize| {
        for number in 0..each {
            let send = || {
                setup.tasks.send(CHAT, "turn", &(sender, number)).id(format!("{sender}/{number}"))
            };
            let (one, other) = tokio::join!(send().into_future(), send().into_future());
            assert!(one.unwrap() != other.unwrap());
        }
    };
    let receive = async {
        let mut next = vec![0; senders];
        for step in 0..senders * each {
            let (sender, number): (usize, usize) =
                task.receive(step.to_string(), "turn").await.unwrap();
            assert_eq!(number, next[sender]);
            next[sender] += 1;
        }
    };
    tokio::join!(join_all((0..senders).map(send)), receive);
    assert!(!setup.tasks.send(CHAT, "turn", &()).id("0/0").await.unwrap());
    fails_with(ErrorKind::TimedOut, now(&task, "one more").await);
}

pub async fn a_successor_replays_messages_and_timeouts_and_the_old_holder_consumes_nothing(
    setup: Setup,
) {
    if !setup.open_chat().await {
        return;
    }
    let breakpoint = Breakpoint::at(6);
    let old = running(setup.behind(&breakpoint).resume(CHAT).await);
    fails_with(ErrorKind::TimedOut, now(&old, "early").await);
    setup.say("one").await;
    setup.say("two").await;
    assert_eq!(now(&old, "first").await.unwrap(), "one");
    let mut stalled = Box::pin(now(&old, "stalled"));
    assert!(breakpoint.drive(&mut stalled).await.is_none());
    assert!(setup.backend.expire(CHAT));

    let new = setup.start(CHAT).await;
    breakpoint.resume();
    fails_with(ErrorKind::Fenced, stalled.await);
    fails_with(ErrorKind::TimedOut, now(&new, "early").await);
    assert_eq!(now(&new, "first").await.unwrap(), "one");
    assert_eq!(now(&new, "second").await.unwrap(), "two");
}

pub async fn a_message_just_before_a_suspension_prevents_it_and_one_after_ends_it(setup: Setup) {
    if !setup.open_chat().await {
        return;
    }
    let breakpoint = Breakpoint::at(2);
    let task = running(setup.behind(&breakpoint).resume(CHAT).await);
    let mut receiving = task.receive::<String>("first", "turn").suspend().into_future();
    assert!(breakpoint.drive(&mut receiving).await.is_none());
    setup.say("one").await;
    breakpoint.resume();
    assert_eq!(receiving.await.unwrap(), "one");

    fails_with(ErrorKind::Suspended, task.receive::<String>("second", "turn").suspend().await);
    assert!(!setup.is_held(CHAT).await);
    setup.tasks.send(CHAT, "another topic", &()).await.unwrap();
    assert!(matches!(setup.tasks.resume(CHAT).await.unwrap(), Resume::Suspended(None)));
    assert_eq!(setup.info(CHAT).await.awaited_topics, ["turn"]);
    setup.say("two").await;
    assert_eq!(setup.status(CHAT).await, TaskStatus::Runnable);
    assert_eq!(now(&setup.start(CHAT).await, "second").await.unwrap(), "two");
}

pub async fn a_send_is_stored_once_despite_a_lost_reply_and_never_in_a_later_task(setup: Setup) {
    if !setup.open_chat().await {
        return;
    }
    let (plan, pause) = (Plan::new(), Pause::new());
    let sender = setup.with_faults(&plan);
    plan.once(Op::Post, Fault::LoseReply);
    assert!(sender.send(CHAT, "turn", "one").id("1").await.unwrap());
    plan.once(Op::Post, Fault::PauseRequest(pause.clone()));
    let start_anew = async {
        pause.reached().await;
        let task = setup.start(CHAT).await;
        assert_eq!(now(&task, "first").await.unwrap(), "one");
        fails_with(ErrorKind::TimedOut, now(&task, "second").await);
        task.finish(&()).await.unwrap();
        assert!(!setup.tasks.send(CHAT, "turn", "one").id("1").await.unwrap());
        fails_with(ErrorKind::NotRunnable, setup.tasks.send(CHAT, "turn", "late").await);
        setup.tasks.prune(&Prune::older_than(Duration::ZERO)).await.unwrap();
        fails_with(ErrorKind::Invalid, setup.tasks.send(CHAT, "turn", "late").await);
        let left =
            setup.store.agenda(setup.locks.namespace(), &Query::all().range(), TIMEOUT).await;
        assert_eq!(left.unwrap(), [""; 0]);
        setup.tasks.create(CHAT, &()).await.unwrap();
        pause.resume();
    };
    let (stalled, ()) =
        tokio::join!(sender.send(CHAT, "turn", "stalled").into_future(), start_anew);
    fails_with(ErrorKind::Invalid, stalled);
    assert!(setup.tasks.send(CHAT, "turn", "anew").id("1").await.unwrap());
    assert_eq!(now(&setup.start(CHAT).await, "first").await.unwrap(), "anew");
}
