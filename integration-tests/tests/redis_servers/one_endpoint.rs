//! One endpoint that enforces slots and has no `CLUSTER SLOTS`, as Redis Enterprise and Azure have.

use futures_util::future::try_join_all;
use integration_tests::{NAME, Redis, SOON, Waiter, all_pages, resume};
use leasehold::{ErrorKind, Name, Prune, Query, Tasks, Token};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisWrites, hash_tag};

use super::clients::{locks, says, store};

#[tokio::test]
async fn both_schemes_work_and_share_their_locks_and_tokens() {
    let redis = Redis::start_opaque_cluster().await;
    let urls = ["redis", "redis+cluster"].map(|scheme| format!("{scheme}://{}", redis.address()));
    for (ours, theirs) in [(&urls[0], &urls[1]), (&urls[1], &urls[0])] {
        a_first_crowd_is_served_and_listed(ours).await;
        a_first_floor_counts_for_the_other(ours, theirs).await;
        the_store_keeps_tasks_and_own_keys(ours).await;
    }
}

async fn a_first_crowd_is_served_and_listed(url: &str) {
    let locks = locks(url);
    let acquires = (0..40).map(|number| locks.lock(format!("crowd/{number}")).into_future());
    let guards = try_join_all(acquires).await.unwrap();
    let listed = all_pages(Query::prefix("crowd/"), async |query| locks.list(query).await).await;
    assert_eq!(listed.len(), guards.len());
    try_join_all(guards.iter().map(|guard| guard.release())).await.unwrap();
}

async fn a_first_floor_counts_for_the_other(ours: &str, theirs: &str) {
    let other = locks(theirs);
    let held = other.lock(NAME).await.unwrap();
    let floor = Token::new(held.token().get() + 1_000_000_000_000).unwrap();
    locks(ours).raise_floor(&Name::new(NAME).unwrap(), floor).await.unwrap();

    let waiter = Waiter::queue(locks(ours).lock(NAME), &other, NAME).await;
    held.release().await.unwrap();
    let next = waiter.granted_within(SOON).await;
    assert!(next.token() > floor);
    next.release().await.unwrap();
    let last = other.lock(NAME).await.unwrap();
    assert!(last.token() > next.token());
    last.release().await.unwrap();
}

async fn the_store_keeps_tasks_and_own_keys(url: &str) {
    let tasks = Tasks::new(locks(url), store(url));
    tasks.create("job/1", &7).await.unwrap();
    resume(&tasks, "job/1").await.finish(&8).await.unwrap();
    let everything = Prune::older_than(std::time::Duration::ZERO).prefix("job/");
    assert_eq!(tasks.prune(&everything).await.unwrap().tasks, 1);

    let data = locks(url).lock(NAME).claim(&store(url)).await.unwrap();
    let set = |key: &str| [cmd("SET").arg(key).arg(1).clone()];
    data.run_commands::<()>(&set(&format!("{}own", hash_tag(NAME)))).await.unwrap();
    says(data.run_commands::<()>(&set("stray")).await, ErrorKind::Invalid, &["hash_tag"]);
    data.release().await.unwrap();
}
