//! The agenda, posts and news. A store that refuses them as `Invalid` passes.

use futures_util::future::join_all;
use leasehold::adapter::{Lane, Move, Write};
use leasehold::{Batch, ErrorKind, Query, Store};

use super::Setup;
use crate::support::{TIMEOUT, fails_with, name};

impl Setup {
    async fn agenda(&self, query: Query) -> Vec<String> {
        self.store.agenda(&self.namespace, &query.range(), TIMEOUT).await.unwrap()
    }

    async fn has_agenda(&self) -> bool {
        let listed = self.store.agenda(&self.namespace, &Query::all().range(), TIMEOUT).await;
        !listed.is_err_and(|error| error.kind() == ErrorKind::Invalid)
    }

    async fn reschedule(&self, moves: &[(Option<&str>, Option<&str>)]) -> Vec<bool> {
        let moves =
            moves.iter().map(|(from, to)| Move::new(from.map(Into::into), to.map(Into::into)));
        self.store.reschedule(&self.namespace, &Vec::from_iter(moves), TIMEOUT).await.unwrap()
    }
}

fn adding(entry: &str) -> Batch {
    Batch::new().schedule(entry.to_owned(), true)
}

pub async fn the_agenda_follows_applied_batches_and_is_listed_by_range(setup: Setup) {
    if !setup.has_agenda().await {
        return;
    }
    let awkward = "b\u{1f}'\"\\{}%é";
    let (old, data) = (setup.claimed("task", 1).await, setup.claimed("task", 2).await);
    data.write(adding("c").schedule(awkward.to_owned(), true).put("key", "1")).await.unwrap();
    data.write(adding("a").schedule("c".to_owned(), false).index_as("state")).await.unwrap();
    let refused = || adding("refused").schedule("a".to_owned(), false);
    fails_with(ErrorKind::Conflict, data.write(refused().require("key", None)).await);
    fails_with(ErrorKind::Fenced, old.write(refused()).await);
    assert_eq!(setup.agenda(Query::all()).await, ["a", awkward]);
    assert_eq!(setup.agenda(Query::all().size(1)).await, ["a"]);
    assert_eq!(setup.agenda(Query::prefix("b")).await, [awkward]);
    assert_eq!(setup.neighbour("x").agenda(Query::all()).await, [""; 0]);

    let batch = adding("in a lane");
    let written =
        setup.store.write_in_lane(data.fence(), Lane::new(3), Write::new(&batch, 0, b""), TIMEOUT);
    if written.await.unwrap().is_some() {
        assert_eq!(setup.agenda(Query::prefix("in")).await, ["in a lane"]);
    }
}

pub async fn of_several_moves_of_one_entry_one_is_made(setup: Setup) {
    if !setup.has_agenda().await {
        return;
    }
    setup.claimed("task", 1).await.write(adding("ready")).await.unwrap();
    let targets = Vec::from_iter((0..20).map(|number| format!("taken by {number}")));
    let take = async |to: &String| setup.reschedule(&[(Some("ready"), Some(to))]).await == [true];
    let made = join_all(targets.iter().map(take)).await;
    let winners = Vec::from_iter(targets.iter().zip(made).filter(|it| it.1).map(|it| it.0.clone()));
    assert_eq!((winners.len(), &setup.agenda(Query::all()).await), (1, &winners));

    let moves = [(None, Some("a")), (Some("absent"), Some("b")), (Some(&*winners[0]), None)];
    assert_eq!(setup.reschedule(&moves).await, [true, false, true]);
    assert_eq!(setup.reschedule(&[(None, Some("a"))]).await, [true]);
    assert_eq!(setup.agenda(Query::all()).await, ["a"]);
}

pub async fn a_post_needs_its_conditions_but_no_fence_and_leaves_the_head(setup: Setup) {
    let (data, task) = (setup.claimed("task", 1).await, name("task"));
    let record = Some(data.put("record", "open").await.unwrap());
    let head = setup.store.head(data.fence(), TIMEOUT).await.unwrap();
    let post = async |key: &str| {
        let batch =
            adding(key).require("record", record).require(key, None).put(key, key).put("bell", "");
        setup.store.post(&setup.namespace, &task, &batch, TIMEOUT).await
    };
    match post("first").await {
        Err(error) if error.kind() == ErrorKind::Invalid => return,
        posted => assert!(posted.unwrap()),
    }
    let copies = join_all((0..10).map(|_| post("second"))).await;
    assert_eq!(copies.into_iter().filter(|posted| *posted.as_ref().unwrap()).count(), 1);
    let version = async |key| data.get_versioned(key).await.unwrap().unwrap().version;
    assert!(version("first").await < version("second").await);
    assert_eq!(version("second").await, version("bell").await);
    assert_eq!(setup.store.head(data.fence(), TIMEOUT).await.unwrap(), head);

    setup.prune(&data).await;
    assert!(!post("late").await.unwrap());
    assert_eq!(setup.keys("task").await, [""; 0]);
    assert_eq!(setup.agenda(Query::all()).await, ["first", "second"]);
}
