//! Several fences bound to one store.

use std::fmt;

use crate::adapter::{SqlStore, quoted};
use crate::{Error, Fenced, Guards, ReadWrite, Result, Store};

/// Several claimed locks, from [`AcquireAll::claim`](crate::AcquireAll::claim).
///
/// A write to one lock's keys checks that lock alone. Only a SQL transaction changes the data of
/// several atomically.
#[must_use = "dropping the handles releases the locks"]
pub struct FencedAll<S, A = ReadWrite> {
    guards: Guards,
    each: Vec<Fenced<S, A>>,
}

impl<S: Store, A> FencedAll<S, A> {
    pub(crate) fn new(guards: Guards, each: Vec<Fenced<S, A>>) -> Self {
        Self { guards, each }
    }

    /// The handle of the lock `name`.
    ///
    /// # Errors
    /// `Invalid` if it is not among them.
    pub fn of(&self, name: &str) -> Result<&Fenced<S, A>> {
        let found = self.iter().find(|fenced| fenced.fence().name().as_str() == name);
        found.ok_or_else(|| {
            Error::invalid(format!(
                "{} is not among the locks that were taken: add it",
                quoted(name)
            ))
        })
    }

    /// Each handle, in the order of the names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Fenced<S, A>> {
        self.each.iter()
    }

    /// The guards.
    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    /// [`Guards::release`].
    pub async fn release(&self) -> Result<()> {
        self.guards.release().await
    }
}

impl<S: SqlStore, A> FencedAll<S, A> {
    /// Begins one transaction that is fenced by all of the locks. See [`Fenced::begin`].
    pub async fn begin(&self) -> Result<S::Transaction> {
        let first = self.each.first().ok_or_else(|| Error::invalid("no lock is held"))?;
        let mut transaction = first.begin().await?;
        self.enter_from(1, &mut transaction).await?;
        Ok(transaction)
    }

    /// Fences the application's transaction by all of the locks. See [`Fenced::enter`].
    pub async fn enter(&self, transaction: &mut S::Connection) -> Result<()> {
        self.enter_from(0, transaction).await
    }

    async fn enter_from(&self, start: usize, transaction: &mut S::Connection) -> Result<()> {
        for (place, fenced) in self.each.iter().enumerate().skip(start) {
            fenced.enter_after(self.each.get(..place).unwrap_or_default(), transaction).await?;
        }
        Ok(())
    }
}

impl<S, A> Clone for FencedAll<S, A> {
    fn clone(&self) -> Self {
        Self { guards: self.guards.clone(), each: self.each.clone() }
    }
}

impl<S: Store, A> fmt::Debug for FencedAll<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.each).finish()
    }
}
