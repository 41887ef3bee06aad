//! Semaphores, composed of plain locks so that every backend has them.
//!
//! Each permit is a *slot*: a lock with an internal name, and so with a fence of its own. From start to
//! end each caller is also a [`Member`]: a reader of the name itself, whose label tells its number of
//! permits. The first members take the slots, side by side. Where the backend cannot tell whose turn it
//! is, or a member finds no slot at its turn, the [`queue_lock`] decides.

pub(super) mod members;
mod queue_lock;
mod slots;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use self::slots::Slots;
use super::rounds::Rounds;
use crate::contract::member::{Member, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Mode;
use crate::lease::acquire::{Leases, Settings, busy};
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;
use crate::name::Name;
use crate::retry::retry_read;

const MAX_PERMITS: u32 = 1000;
/// How many of the backend's suggestions a member tries before it looks at all slots.
const MAX_SUGGESTIONS: usize = 12;
const RECHECK: Duration = Duration::from_millis(20);

impl Guard {
    /// The number of the permit, from 0, if the lock is a [semaphore](crate::Acquire::permits).
    pub fn permit(&self) -> Option<u32> {
        self.name().slot_number()
    }
}

/// One request for a permit.
pub(super) struct Semaphore<'a> {
    pub(super) leases: &'a Arc<Leases>,
    pub(super) name: &'a Name,
    pub(super) settings: Settings,
    pub(super) permits: u32,
    /// The slot to try first.
    pub(super) guess: Option<u32>,
    pub(super) waiter: &'a Waiter,
}

impl Semaphore<'_> {
    pub(super) async fn acquire(self) -> Result<Guard> {
        let Self { leases, name, permits, .. } = self;
        if !(1..=MAX_PERMITS).contains(&permits) {
            return Err(Error::invalid(format!(
                "{permits} permits are out of range: use 1 to {MAX_PERMITS}"
            )));
        }
        if self.settings.mode == Mode::Reader {
            return Err(Error::invalid("a lock is either shared or has permits: choose one"));
        }
        let (mut rounds, mut was_releasing) = (Rounds::default(), leases.is_releasing(name));
        loop {
            let error = match self.join().await {
                Ok(permit) => return Ok(permit),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::Busy | ErrorKind::Invalid if std::mem::take(&mut was_releasing) => {
                    // The slot's, and then the membership's.
                    leases.await_own_releases(name).await?;
                    leases.await_own_releases(name).await?;
                }
                ErrorKind::Busy => return Err(busy(name)),
                _ => rounds.after(error, name, self.waiter).await?,
            }
        }
    }

    /// The wait and the permit both end with the membership: a permit without one would not be shown,
    /// nor keep out the plain lock or another number of permits.
    async fn join(&self) -> Result<Guard> {
        let member = Settings {
            mode: Mode::Reader,
            label: members::label(self.permits).into(),
            permits: Some(self.permits),
            max_hold: None,
            is_metered: false,
            ..self.settings.clone()
        };
        let member = self.leases.acquire(self.name, &member, self.waiter).await?;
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

    async fn take_permit(&self, membership: &Guard) -> Result<Guard> {
        let Self { leases, name, permits, guess, waiter, .. } = *self;
        let settings = Settings { kin: Some(membership.fence().owner()), ..self.settings.clone() };
        let slots = Slots { leases, name, settings, permits };
        let Some(member) = membership.member() else {
            members::agree(&leases.client, membership, permits).await?;
            return Box::pin(queue_lock::take_permit(&slots, guess, waiter)).await;
        };
        let permit = match self.take_in_turn(&slots, membership, &*member).await? {
            Some(permit) => permit,
            None => Box::pin(queue_lock::take_permit(&slots, guess, waiter)).await?,
        };
        permit.permit().inspect(|slot| member.took(*slot));
        Ok(permit)
    }

    /// `None` if its place tells nothing, or if no slot is free at its turn: one has gone to a client
    /// that takes no turns, or outlasts a dead holder's membership.
    async fn take_in_turn(
        &self,
        slots: &Slots<'_>,
        membership: &Guard,
        member: &dyn Member,
    ) -> Result<Option<Guard>> {
        let (client, mut has_agreed, mut tried) = (&self.leases.client, false, Vec::new());
        loop {
            match retry_read(client.timeout, |timeout| member.turn(timeout)).await? {
                Turn::Come(suggested) => {
                    let next = self.guess.filter(|_| tried.is_empty()).or(suggested);
                    let is_worth_a_try = |slot: &u32| {
                        *slot < self.permits
                            && tried.last() != Some(slot)
                            && tried.len() < MAX_SUGGESTIONS
                    };
                    let Some(slot) = next.filter(is_worth_a_try) else {
                        return slots.try_all().await;
                    };
                    if let Some(permit) = slots.try_one(slot).await? {
                        return Ok(Some(permit));
                    }
                    tried.push(slot);
                }
                Turn::Wait { recheck } => self.await_call(member, recheck).await?,
                Turn::Unknown if std::mem::replace(&mut has_agreed, true) => return Ok(None),
                Turn::Unknown => members::agree(client, membership, self.permits).await?,
            }
        }
    }

    async fn await_call(&self, member: &dyn Member, recheck: Option<Duration>) -> Result<()> {
        let now = Instant::now();
        if self.waiter.is_overdue() {
            return Err(busy(self.name));
        }
        self.waiter.note_waiting();
        let recheck = recheck.and_then(|recheck| now.checked_add(recheck));
        match [recheck, self.waiter.deadline].into_iter().flatten().min() {
            Some(until) => drop(timeout_at(until, member.called()).await),
            None => member.called().await,
        }
        Ok(())
    }
}
