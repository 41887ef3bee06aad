//! Clients race to finish the same tasks, whose steps call a remote system.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Fenced, Guard, Result, Resume, Task, Tasks};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::link::{Link, RemoteStore};
use crate::world::{TIMEOUT, World};

const CLIENTS: [usize; 2] = [10, 11];
const PARCELS: usize = 5;

/// Facts about tasks, each of which must have one value however many runs observe it.
#[derive(Default)]
struct Facts(Mutex<BTreeMap<String, BTreeSet<String>>>);

impl Facts {
    fn observe(&self, world: &World, fact: String, value: impl ToString) {
        let value = value.to_string();
        world.note("observed", format_args!("{fact} is {value}"));
        let mut facts = self.0.lock();
        let values = facts.entry(fact.clone()).or_default();
        values.insert(value);
        world.require(values.len() == 1, format_args!("{fact} is all of {values:?}"));
    }
}

pub async fn run(world: &Arc<World>) {
    let facts = Facts::default();
    join_all(CLIENTS.map(|client| contend(Link::new(world, client), &facts))).await;
}

/// Sees one task after another to its end, for as long as the storm lasts.
async fn contend(link: Link, facts: &Facts) {
    let tasks = Tasks::new(link.locks(), link.store()).park_after(u32::MAX);
    for name in (0..).map(|number| format!("order/{number}")).take_while(|_| link.world.is_stormy())
    {
        let result: u64 = loop {
            match tasks.resume(&name).await {
                Ok(Resume::Finished(result)) => break result.parse().unwrap(),
                Ok(Resume::Running(task)) => match perform(&link, &task, facts).await {
                    Ok(result) => break result,
                    Err(error) => {
                        link.world.note("run broke off", format_args!("{:?}", error.kind()))
                    }
                },
                Ok(other) => panic!("{name} is {other:?}"),
                Err(_) => {}
            }
            sleep(link.world.millis(1..100)).await;
        };
        facts.observe(&link.world, format!("the result of {name}"), result);
    }
}

async fn perform(link: &Link, task: &Task<RemoteStore>, facts: &Facts) -> Result<u64> {
    let (world, name) = (&link.world, task.name());
    let unique = || world.roll(0..1 << 50);
    let charge = task.step("charge", &()).rerun().run(|key| async move {
        facts.observe(world, format!("the charge key of {name}"), key);
        link.work().await;
        Ok::<_, Infallible>(unique())
    });
    facts.observe(world, format!("the receipt of {name}"), charge.await?);
    ship_all(link, task, facts).await?;
    let email = task.step("email", &()).run(|_| async move {
        facts.observe(world, format!("the only email of {name}"), unique());
        link.work().await;
        Ok::<_, Infallible>(())
    });
    match email.await {
        Err(error) if error.kind() == ErrorKind::UnknownOutcome => {
            world.note("unknown outcome", name)
        }
        sent => sent?,
    }
    let result = unique();
    task.finish(&result).await.map(|()| result)
}

/// Runs steps in parallel, and now and then the same ones in an attached task too.
async fn ship_all(link: &Link, task: &Task<RemoteStore>, facts: &Facts) -> Result<()> {
    let world = &link.world;
    let own = join_all((0..PARCELS).map(|parcel| ship(link, task, parcel, facts)));
    let attached = async {
        if !(world.is_stormy() && world.chance(30)) {
            return;
        }
        let link = Link::new(world, link.client);
        let data = Fenced::attach(link.store(), task.data().fence().clone()).with_timeout(TIMEOUT);
        if let Ok(task) = Task::attach(data).await {
            join_all((0..PARCELS).rev().map(|parcel| ship(&link, &task, parcel, facts))).await;
        }
    };
    tokio::join!(biased; own, attached).0.into_iter().collect()
}

async fn ship(link: &Link, task: &Task<RemoteStore>, parcel: usize, facts: &Facts) -> Result<()> {
    let (world, step) = (&link.world, format!("parcel/{parcel}"));
    let (label, has_run) = (format!("the label of {step} of {}", task.name()), Cell::new(false));
    let shipped = task.step(&step, &()).run(|_| async {
        // The same fact as below, so a second run of the effect shows, and so does a wrong replay.
        let number = world.roll(0..1 << 50);
        facts.observe(world, label.clone(), number);
        sleep(world.millis(0..40)).await;
        has_run.set(true);
        Ok::<_, Infallible>(number)
    });
    match shipped.await {
        Ok(number) => {
            world.note("parcel", &label);
            facts.observe(world, label, number);
            Ok(())
        }
        Err(error) => {
            let is_held = task.data().guard().is_some_and(Guard::is_held);
            world.require(
                !(has_run.get() && is_held),
                format_args!("{label} was dropped while the lease lasted: {error}"),
            );
            if error.kind() == ErrorKind::UnknownOutcome { Ok(()) } else { Err(error) }
        }
    }
}
