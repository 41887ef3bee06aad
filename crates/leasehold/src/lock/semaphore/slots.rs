//! Looking at a semaphore's slots, and taking a free one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use crate::contract::status::LockStatus;
use crate::error::{ErrorKind, Result};
use crate::lease::acquire::{Leases, Settings};
use crate::lease::client::Client;
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;
use crate::name::Name;

/// The slots, as one member takes them.
pub(super) struct Slots<'a> {
    pub(super) leases: &'a Arc<Leases>,
    pub(super) name: &'a Name,
    pub(super) settings: Settings,
    pub(super) permits: u32,
}

impl Slots<'_> {
    pub(super) async fn acquire(&self, number: u32, waiter: &Waiter) -> Result<Guard> {
        self.leases.acquire_noted(&self.name.slot(number), &self.settings, waiter).await
    }

    pub(super) async fn try_one(&self, number: u32) -> Result<Option<Guard>> {
        match self.acquire(number, &Waiter::new(Some(Duration::ZERO))).await {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
            taken => taken.map(Some),
        }
    }

    /// Looks at them all, and tries each that is free.
    pub(super) async fn try_all(&self) -> Result<Option<Guard>> {
        let mut free = self.free().await?;
        // Others who look just now would try the same ones.
        let first = crate::random::random::<u32>() as usize % free.len().max(1);
        free.rotate_left(first);
        for number in free {
            if let Some(permit) = self.try_one(number).await? {
                return Ok(Some(permit));
            }
        }
        Ok(None)
    }

    pub(super) async fn free(&self) -> Result<Vec<u32>> {
        let slots = statuses(&self.leases.client, self.name, self.permits).await?;
        Ok((0..).zip(slots).filter_map(|(number, slot)| slot.is_none().then_some(number)).collect())
    }
}

pub(super) async fn statuses(
    client: &Client,
    name: &Name,
    permits: u32,
) -> Result<Vec<Option<LockStatus>>> {
    try_join_all((0..permits).map(|number| async move { client.status(&name.slot(number)).await }))
        .await
}
