//! A fence bound to a store.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::reads::Reads;
use super::writer::Writer;
use crate::adapter::View;
use crate::meter::{self, Access};
use crate::retry::{DEFAULT_TIMEOUT, retry, retry_read};
use crate::{
    Batch, Error, ErrorKind, Fence, Guard, Page, Query, Result, Store, Token, Value, Version,
};

/// Marks a [`Fenced`] handle that can read and write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReadWrite;

/// Marks a [`Fenced`] handle that can only read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReadOnly;

/// The keys of one lock in one store. The store checks the fence on every access.
///
/// A handle from a claim keeps its [`Guard`] alive. Clones share it.
///
/// # Errors
/// Every access fails with `Fenced` once a later holder has claimed, and with `LeaseLost` once the
/// guard's lease has ended. Both are final: start over with a new guard, and read again. A write
/// that fails with `Indeterminate` may have been applied; after any other error it was not.
///
/// # Cancel safety
/// A dropped write applies once or not at all, and never after a later write of this handle.
#[must_use = "dropping the handle releases the lock"]
pub struct Fenced<S, A = ReadWrite> {
    shared: Arc<Shared<S>>,
    timeout: Duration,
    access: PhantomData<fn() -> A>,
}

struct Shared<S> {
    store: S,
    fence: Fence,
    guard: Option<Guard>,
    refusal: OnceLock<Error>,
    writer: Writer,
}

impl<S: Store, A> Fenced<S, A> {
    fn new(store: S, fence: Fence, guard: Option<Guard>, timeout: Duration) -> Self {
        let shared =
            Shared { store, fence, guard, refusal: OnceLock::new(), writer: Writer::new() };
        Self { shared: Arc::new(shared), timeout, access: PhantomData }
    }

    pub(crate) fn held(store: S, guard: Guard, timeout: Duration) -> Self {
        Self::new(store, guard.fence().clone(), Some(guard), timeout)
    }

    /// How long one access may try an unreachable store. Default: the guard's timeout, or 5 s.
    /// With zero, every access is `Invalid`.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The fence that every access presents.
    pub fn fence(&self) -> &Fence {
        &self.shared.fence
    }

    /// The fence's token.
    pub fn token(&self) -> Token {
        self.fence().token()
    }

    /// The store.
    pub fn store(&self) -> &S {
        &self.shared.store
    }

    /// The guard, unless this handle was [attached](Fenced::attach).
    pub fn guard(&self) -> Option<&Guard> {
        self.shared.guard.as_ref()
    }

    /// [`Guard::run`]. An attached handle knows no lease, so its `work` runs to the end.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.check_locally()?;
        match self.guard() {
            Some(guard) => guard.run(work).await,
            None => Ok(work.await),
        }
    }

    /// [`Guard::release`]. An attached handle has nothing to release.
    pub async fn release(&self) -> Result<()> {
        match self.guard() {
            Some(guard) => guard.release().await,
            None => Ok(()),
        }
    }

    /// The value of `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get_versioned(key).await?.map(|value| value.bytes))
    }

    /// The value of `key` with its version, for [`Batch::require`].
    pub async fn get_versioned(&self, key: &str) -> Result<Option<Value>> {
        self.read(self.reads().value(key)).await
    }

    /// One page of the keys, in byte order.
    pub async fn keys(&self, query: &Query) -> Result<Page<String>> {
        self.read(self.reads().keys(query)).await
    }

    /// Asks the store whether this fence still passes. The answer may be out of date at once.
    pub async fn check(&self) -> Result<()> {
        let head = retry_read(self.timeout, |limit| self.store().head(self.fence(), limit));
        self.read(head).await.map(drop)
    }

    /// Runs a `request` that presents this fence to the store, unless the handle is finished, and
    /// finishes the handle if the store refuses.
    pub(crate) async fn access<T>(
        &self,
        access: Access,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.check_locally()?;
        let answer = request.await.inspect_err(|error| self.note(access, error))?;
        match access {
            // These may have been retried until after the handle was finished.
            Access::Read | Access::Transaction => self.check_locally().map(|()| answer),
            Access::Claim | Access::Write => Ok(answer),
        }
    }

    pub(crate) async fn read<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.access(Access::Read, request).await
    }

    /// How long one access may try an unreachable store.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn reads(&self) -> Reads<'_, S> {
        Reads { store: self.store(), view: View::fenced(self.fence()), timeout: self.timeout }
    }

    pub(super) fn check_locally(&self) -> Result<()> {
        self.shared.refusal.get().cloned().map_or(Ok(()), Err)?;
        self.guard().map_or(Ok(()), Guard::check)
    }

    pub(super) fn note(&self, access: Access, error: &Error) {
        if error.kind() == ErrorKind::Fenced && self.shared.refusal.set(error.clone()).is_ok() {
            tracing::warn!(%error, "access refused");
            meter::refused(access);
            self.guard().inspect(|guard| guard.refuse(error.clone()));
        }
    }

    #[tracing::instrument(name = "leasehold.claim", skip_all, fields(name = %self.fence().name(), token = self.token().get()))]
    pub(crate) async fn raise_mark(&self) -> Result<()> {
        let head = retry(self.timeout, |limit| self.store().claim(self.fence(), limit)).await?;
        self.shared.writer.start_from(head);
        Ok(())
    }
}

impl<S: Store> Fenced<S> {
    /// A handle for a fence that was claimed elsewhere, such as in a parent process. Nothing is
    /// sent. It knows no lease, so only the store can refuse it. Under a reader's fence, writes
    /// fail with `Invalid`.
    pub fn attach(store: S, fence: Fence) -> Self {
        Self::new(store, fence, None, DEFAULT_TIMEOUT)
    }

    /// Claims an [attached](Fenced::attach) fence on behalf of its holder, as a service does for
    /// its callers. Claiming a fence again is safe.
    ///
    /// # Errors
    /// `Fenced`, with the [token to beat](Error::token_to_beat) that the holder needs.
    pub async fn claim(self) -> Result<Self> {
        self.access(Access::Claim, self.raise_mark()).await?;
        Ok(self)
    }

    /// Sets `key`, and gives its new version.
    pub async fn put(&self, key: &str, value: impl Into<Vec<u8>>) -> Result<Version> {
        self.write(Batch::new().put(key, value)).await
    }

    /// Removes `key`, if it is there.
    pub async fn delete(&self, key: &str) -> Result<()> {
        self.write(Batch::new().delete(key)).await.map(drop)
    }

    /// Applies all of `batch` or none, and gives the version of the values that it put.
    ///
    /// # Errors
    /// `Conflict` if a required version does not match; the handle stays usable.
    #[tracing::instrument(name = "leasehold.write", level = "debug", skip_all, fields(name = %self.fence().name()))]
    pub async fn write(&self, batch: Batch) -> Result<Version> {
        self.fence().require_writer()?;
        batch.check(self.store().limits())?;
        self.access(Access::Write, self.shared.writer.write(self, &batch)).await
    }
}

impl<S, A> Clone for Fenced<S, A> {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), timeout: self.timeout, access: PhantomData }
    }
}

impl<S: Store, A> fmt::Debug for Fenced<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fenced")
            .field("fence", &self.fence().to_string())
            .field("store", self.store())
            .finish_non_exhaustive()
    }
}
