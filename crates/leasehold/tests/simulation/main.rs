//! The real core on a paused clock, over a network whose every fault follows from a seed.

#![cfg(test)]

mod callers;
mod history;
mod link;
mod tasks;
mod updates;
mod world;

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use leasehold::{Locks, Query};
use tokio::runtime::{Builder, Handle};
use tokio::time::{sleep, timeout};
use updates::Claims;
use world::{Record, STORM, TTL, World};

const SEED: &str = "LEASEHOLD_SIMULATION_SEED";
const SEEDS: &str = "LEASEHOLD_SIMULATION_SEEDS";

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}: use a whole number")))
}

fn simulate(seed: u64, claims: Claims) -> Record {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::new(seed);
        let work = async {
            let (outcomes, log, (), ()) = tokio::join!(
                updates::run(&world, claims),
                callers::run(&world),
                tasks::run(&world),
                roll_backs(&world)
            );
            (outcomes, log)
        };
        let results = timeout(STORM + 15 * TTL, work).await;
        world.require(results.is_ok(), "work did not resume after the storm");
        require_nothing_left(&world).await;
        let (outcomes, log) = results.unwrap_or_default();
        updates::audit(&world, &outcomes).await;
        callers::audit(&world, &log);
        std::mem::take(&mut *world.record.lock())
    })
}

async fn roll_backs(world: &World) {
    loop {
        sleep(world.millis(100..6000)).await;
        if !world.is_stormy() {
            return;
        }
        world.roll_back().await;
    }
}

async fn require_nothing_left(world: &World) {
    // A late copy of an acquisition makes an entry that only its TTL removes.
    sleep(Duration::from_millis(link::MAX_DELAY_MS) + TTL).await;
    let alive = Handle::current().metrics().num_alive_tasks();
    world.require(alive == 0, format_args!("{alive} background tasks are left"));
    let backends = world.backends.lock().clone();
    for backend in backends {
        let left = Locks::new(backend).list(&Query::all()).await.unwrap().items;
        world.require(left.is_empty(), format_args!("locks are left: {left:?}"));
    }
}

/// Fails if the run of `seed` breaks a promise, and gives the counts of its events.
fn check(seed: u64) -> BTreeMap<String, usize> {
    let record = std::panic::catch_unwind(|| simulate(seed, Claims::Made));
    let record = record.unwrap_or_else(|_| panic!("replay with {SEED}={seed}"));
    assert!(record.violations.is_empty(), "replay with {SEED}={seed}: {:#?}", record.violations);
    record.counts
}

/// Runs each seed below `seeds`. A run stays on one thread, so it is the same as when replayed.
fn on_every_core<T: Send>(seeds: u64, run: fn(u64) -> T) -> Vec<T> {
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        let share = |first| move || Vec::from_iter((first..seeds).step_by(cores).map(run));
        let threads = Vec::from_iter((0..cores as u64).map(|first| scope.spawn(share(first))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_promise_holds_under_faults() {
    if let Some(seed) = setting(SEED) {
        let record = simulate(seed, Claims::Made);
        println!("{}", record.trace.join("\n"));
        return assert!(record.violations.is_empty(), "{:#?}", record.violations);
    }
    let mut totals = BTreeMap::<String, usize>::new();
    for (kind, count) in on_every_core(setting(SEEDS).unwrap_or(40), check).into_iter().flatten() {
        *totals.entry(kind).or_default() += count;
    }
    println!("{totals:#?}");
    let faults = ["Refuse", "LoseRequest", "LoseReply", "Delay", "Duplicate", "stall", "rollback"];
    let effects = ["token floor", "head moved", "run broke off", "unknown outcome"];
    let calls = ["read", "listed", "wrote", "conflicted", "in doubt", "dropped", "lane", "parcel"];
    let told =
        ["Ok(())", "Err(Fenced)", "Err(LeaseLost)", "Err(Unavailable)", "Err(Indeterminate)"];
    let updates =
        ["update", "one call"].map(|way| told.map(|told| format!("{way} {told}"))).concat();
    for kind in
        faults.into_iter().chain(effects).chain(calls).chain(updates.iter().map(String::as_str))
    {
        assert!(totals.contains_key(kind), "no run had a case of {kind:?}: raise {SEEDS}");
    }
}

#[test]
fn without_claims_updates_are_lost() {
    let mut violations = (0..3).flat_map(|seed| simulate(seed, Claims::Skipped).violations);
    assert!(violations.any(|violation| violation.starts_with("lost update")));
}

#[test]
fn a_seed_gives_the_same_trace_every_time() {
    let trace = |seed| simulate(seed, Claims::Made).trace;
    let traces = [0, 1, 2].map(trace);
    for (seed, first) in (0..).zip(&traces) {
        let second = trace(seed);
        let difference = first.iter().zip(&second).find(|(first, second)| first != second);
        assert_eq!((difference, first.len()), (None, second.len()), "seed {seed}");
    }
    assert!(traces[0] != traces[1], "the seed makes no difference");
}
