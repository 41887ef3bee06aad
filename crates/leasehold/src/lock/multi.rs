//! Several locks at once: all or none.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all, select_all};

use super::markers::{ReadOnly, ReadWrite};
use super::request::Acquire;
use super::rounds::Rounds;
use crate::error::{Error, Result};
use crate::lease::acquire::Settings;
use crate::lease::guard::{Guard, run_while};
use crate::lease::waiter::Waiter;
use crate::meter::Wait;
use crate::name::Name;

const MAX_NAMES: usize = 1000;

/// A request for several locks, from [`Locks::lock_all`](crate::Locks::lock_all). Await it for
/// [`Guards`], or [claim](AcquireAll::claim) a store with it.
///
/// The locks are taken one by one in the order of their names, so such requests cannot deadlock each
/// other. The first are held during the wait for the last.
///
/// # Errors
/// As for [`Acquire`]. No lock is held after an error.
///
/// # Cancel safety
/// Dropping the future releases the locks taken so far, in the background.
#[derive(Clone, Debug)]
#[must_use = "no lock is asked for until this is awaited"]
pub struct AcquireAll<A = ReadWrite> {
    /// The settings, under the first name.
    each: Acquire<A>,
    names: BTreeSet<Name>,
}

impl AcquireAll {
    pub(super) fn new(
        names: impl Iterator<Item = Result<Name>>,
        lock: impl FnOnce(Result<Name>) -> Acquire,
    ) -> Self {
        let names: Result<BTreeSet<Name>> = names.collect();
        let first = names.as_ref().map_err(Error::clone).and_then(|names| {
            let count = names.len();
            let first = names.first().filter(|_| count <= MAX_NAMES).cloned();
            first.ok_or_else(|| {
                Error::invalid(format!(
                    "{count} locks at once are out of range: name 1 to {MAX_NAMES}"
                ))
            })
        });
        Self { each: lock(first), names: names.unwrap_or_default() }
    }

    /// Takes them all as a reader. See [`Acquire::shared`].
    pub fn shared(self) -> AcquireAll<ReadOnly> {
        AcquireAll { each: self.each.shared(), names: self.names }
    }
}

impl<A> AcquireAll<A> {
    /// See [`Acquire::ttl`].
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { each: self.each.ttl(ttl), ..self }
    }

    /// How long to wait for all of them together. Zero tries once. By default there is no limit.
    pub fn wait(self, timeout: Duration) -> Self {
        Self { each: self.each.wait(timeout), ..self }
    }

    /// See [`Acquire::max_hold`]. It counts for each lock from its own grant.
    pub fn max_hold(self, timeout: Duration) -> Self {
        Self { each: self.each.max_hold(timeout), ..self }
    }

    /// See [`Acquire::label`].
    pub fn label(self, label: impl AsRef<str>) -> Self {
        Self { each: self.each.label(label), ..self }
    }

    pub(crate) fn first(&self) -> &Acquire<A> {
        &self.each
    }

    pub(crate) async fn acquire(&self, waiter: &Waiter) -> Result<Guards> {
        let ((first, each), wait) = (self.each.checked()?, Wait::begin());
        wait.end(self.take_all(first, &each, waiter).await)
    }

    async fn take_all(&self, first: &Name, each: &Settings, waiter: &Waiter) -> Result<Guards> {
        let (leases, mut rounds) = (&self.each.leases, Rounds::default());
        loop {
            let mut guards = Guards(Vec::new());
            let round = async {
                for name in &self.names {
                    guards.0.push(leases.acquire_noted(name, each, waiter).await?);
                    guards.check()?;
                }
                Ok::<(), Error>(())
            };
            let Err(error) = round.await else { return Ok(guards) };
            guards.let_go().await;
            rounds.after(error, first, waiter).await?;
        }
    }
}

impl<A: 'static> IntoFuture for AcquireAll<A> {
    type Output = Result<Guards>;
    type IntoFuture = BoxFuture<'static, Result<Guards>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.acquire(&self.each.waiter()).await })
    }
}

/// The guards of several locks, in the order of their names. Its methods are those of [`Guard`], and
/// count the loss of any one as the loss of all.
#[derive(Clone, Debug)]
#[must_use = "dropping the guards releases the locks"]
pub struct Guards(Vec<Guard>);

impl Guards {
    /// The guard of `name`, if it is among them.
    pub fn get(&self, name: &str) -> Option<&Guard> {
        self.iter().find(|guard| guard.name().as_str() == name)
    }

    /// Each guard.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Guard> {
        self.0.iter()
    }

    /// See [`Guard::check`].
    pub fn check(&self) -> Result<()> {
        self.iter().try_for_each(Guard::check)
    }

    /// See [`Guard::lost`].
    pub async fn lost(&self) -> Error {
        select_all(self.iter().map(|guard| Box::pin(guard.lost()))).await.0
    }

    /// See [`Guard::run`].
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        run_while(|| self.check(), self.lost(), work).await
    }

    /// Releases all, and gives the first error. See [`Guard::release`].
    pub async fn release(&self) -> Result<()> {
        join_all(self.iter().map(Guard::release)).await.into_iter().collect()
    }

    pub(crate) async fn let_go(&self) {
        join_all(self.iter().map(Guard::let_go)).await;
    }
}
