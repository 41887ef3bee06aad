//! Semaphores, composed of plain locks so that every backend has them.
//!
//! Each permit is a *slot*: a lock with an internal name, and so with a fence of its own. Callers line
//! up at a *queue lock*, and only the first looks for a slot, which keeps their order. From start to
//! end each is also a *member*: a reader of the name itself, whose label tells its number of permits.

use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use tokio::time::{Instant, sleep, sleep_until};

use super::MAX_ROUNDS;
use crate::contract::status::{Holder, LockStatus};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Mode;
use crate::lease::acquire::{Leases, Settings, busy};
use crate::lease::client::Client;
use crate::lease::guard::Guard;
use crate::name::{INTERNAL, Name};

const MAX_PERMITS: u32 = 1000;
/// The part of its name, as backends have it.
const QUEUE_LOCK: &str = "gate";
const RECHECK: Duration = Duration::from_millis(20);

pub(crate) fn slot(name: &Name, number: u32) -> Name {
    name.with_part(&format!("permit/{number}"))
}

pub(crate) fn slot_number(slot: &Name) -> Option<u32> {
    slot.part()?.strip_prefix("permit/")?.parse().ok()
}

impl Guard {
    /// The number of the permit, from 0, if the lock is a [semaphore](crate::Acquire::permits).
    pub fn permit(&self) -> Option<u32> {
        slot_number(self.name())
    }
}

/// The number of permits that `holder` asked for, if it is a member.
fn permits_of(holder: &Holder) -> Option<u32> {
    holder
        .label
        .as_ref()?
        .strip_prefix(INTERNAL)?
        .parse()
        .ok()
        .filter(|permits| *permits <= MAX_PERMITS)
}

/// One request for a permit.
pub(super) struct Semaphore<'a> {
    pub(super) leases: &'a Leases,
    pub(super) name: &'a Name,
    pub(super) settings: Settings,
    pub(super) permits: u32,
    /// The slot to try first. By default a random one.
    pub(super) guess: Option<u32>,
    pub(super) deadline: Option<Instant>,
}

impl Semaphore<'_> {
    pub(super) async fn acquire(self) -> Result<Guard> {
        let permits = self.permits;
        if !(1..=MAX_PERMITS).contains(&permits) {
            return Err(Error::invalid(format!(
                "{permits} permits are out of range: use 1 to {MAX_PERMITS}"
            )));
        }
        if self.settings.mode == Mode::Reader {
            return Err(Error::invalid("a lock is either shared or has permits: choose one"));
        }
        let mut rounds = 1;
        loop {
            match self.join().await {
                Err(error) if error.kind() == ErrorKind::LeaseLost && rounds < MAX_ROUNDS => {
                    rounds += 1
                }
                Err(error) if error.kind() == ErrorKind::Busy => return Err(busy(self.name)),
                result => return result,
            }
        }
    }

    /// The settings of a lock that is taken beside the slot.
    fn helper(&self) -> Settings {
        Settings { max_hold: None, is_metered: false, ..self.settings.clone() }
    }

    /// The wait and the permit both end with the membership: a permit without one would not be shown,
    /// nor keep out the plain lock or another number of permits.
    async fn join(&self) -> Result<Guard> {
        let label = format!("{INTERNAL}{}", self.permits).into();
        let member = Settings { mode: Mode::Reader, label, ..self.helper() };
        let member = self.leases.acquire(self.name, &member, self.deadline).await?;
        match member.run(self.take_permit(&member)).await {
            Ok(Ok(permit)) => {
                let permit = permit.accompanied_by(member);
                permit.check().map(|()| permit)
            }
            Ok(Err(error)) | Err(error) => {
                member.let_go().await;
                Err(error)
            }
        }
    }

    async fn take_permit(&self, member: &Guard) -> Result<Guard> {
        self.agree(member).await?;
        let (name, settings) = (self.name.with_part(QUEUE_LOCK), self.helper());
        let queue_lock = tokio::select! {
            biased;
            taken = self.leases.acquire(&name, &settings, None) => taken?,
            error = self.full_after_wait() => return Err(error),
        };
        let permit = self.take_slot().await;
        queue_lock.let_go().await;
        permit
    }

    /// The first member's number counts. A later one with another number is about to leave, and is waited for.
    async fn agree(&self, member: &Guard) -> Result<()> {
        let (client, name) = (&self.leases.client, self.name);
        let deadline = Instant::now() + client.timeout;
        loop {
            let members = client.status(name).await?.map(|lock| lock.holders).unwrap_or_default();
            let earlier = members
                .iter()
                .filter(|other| other.token < Some(member.token()))
                .filter_map(permits_of);
            match earlier.enumerate().find(|(_, theirs)| *theirs != self.permits) {
                None => return Ok(()),
                Some((1.., _)) if Instant::now() < deadline => sleep(RECHECK).await,
                Some((_, theirs)) => {
                    let ours = self.permits;
                    return Err(Error::invalid(format!(
                        "{name:?} is in use with {theirs} permits, not {ours}: use one number everywhere"
                    )));
                }
            }
        }
    }

    /// A taken queue lock is not yet "busy": those ahead may all find a slot, and leave one for this caller.
    async fn full_after_wait(&self) -> Error {
        let Some(deadline) = self.deadline else { return std::future::pending().await };
        sleep_until(deadline).await;
        loop {
            sleep(RECHECK).await;
            match self.free_slots().await {
                Ok(free) if !free.is_empty() && deadline.elapsed() < self.leases.client.timeout => {
                }
                Ok(_) => return busy(self.name),
                Err(error) => return error,
            }
        }
    }

    async fn free_slots(&self) -> Result<Vec<u32>> {
        let slots = slots(&self.leases.client, self.name, self.permits).await?;
        Ok((0..)
            .zip(slots)
            .filter_map(|(number, status)| status.is_none().then_some(number))
            .collect())
    }

    async fn acquire_slot(&self, number: u32, deadline: Option<Instant>) -> Result<Guard> {
        self.leases.acquire(&slot(self.name, number), &self.settings, deadline).await
    }

    async fn try_slots(&self, numbers: Vec<u32>) -> Result<Option<Guard>> {
        for number in numbers {
            match self.acquire_slot(number, Some(Instant::now())).await {
                Err(error) if error.kind() == ErrorKind::Busy => {}
                taken => return taken.map(Some),
            }
        }
        Ok(None)
    }

    async fn take_slot(&self) -> Result<Guard> {
        // One guess usually saves looking at them all.
        let guess = self.guess.unwrap_or_else(crate::random::random) % self.permits.max(1);
        if let Some(permit) = self.try_slots(vec![guess]).await? {
            return Ok(permit);
        }
        if let Some(permit) = self.try_slots(self.free_slots().await?).await? {
            return Ok(permit);
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(busy(self.name));
        }
        let wait_for = |number| Box::pin(self.acquire_slot(number, self.deadline));
        select_all((0..self.permits).map(wait_for)).await.0
    }
}

async fn slots(client: &Client, name: &Name, permits: u32) -> Result<Vec<Option<LockStatus>>> {
    try_join_all((0..permits).map(|number| async move { client.status(&slot(name, number)).await }))
        .await
}

/// Shows the holders of slots in place of the members, and counts the other members as waiters.
pub(crate) async fn unfold(client: &Client, mut lock: LockStatus) -> Result<LockStatus> {
    let Some(permits) = lock.holders.iter().find_map(permits_of) else { return Ok(lock) };
    let entries = lock.holders.len() + lock.waiters;
    lock.holders.retain(|holder| permits_of(holder).is_none());
    for (number, slot) in (0..).zip(slots(client, &lock.name, permits).await?) {
        let holders = slot.into_iter().flat_map(|slot| slot.holders);
        lock.holders.extend(holders.map(|holder| Holder { permit: Some(number), ..holder }));
    }
    lock.holders.sort_by_key(|holder| holder.token);
    lock.waiters = entries.saturating_sub(lock.holders.len());
    Ok(lock)
}
