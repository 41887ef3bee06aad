//! Steps whose effects block.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use crate::contract::store::Store;
use crate::error::Result;
use crate::task::journal::IdempotencyKey;
use crate::task::retrying::{self, Backoff};
use crate::task::step;
use crate::task::step_error::StepError;

/// The blocking [`Step`](crate::Step). An effect that has begun runs to its end, so it has no timeout.
/// If the lease is lost meanwhile, its result is not recorded and its outcome is unknown.
#[derive(Debug)]
#[must_use = "a step does nothing until it is run"]
pub struct Step<'a, S> {
    pub(super) inner: step::Step<'a, S>,
    pub(super) driver: &'a Driver,
}

impl<'a, S: Store> Step<'a, S> {
    /// See [`crate::Step::rerun`].
    pub fn rerun(self) -> Self {
        Self { inner: self.inner.rerun(), driver: self.driver }
    }

    /// See [`crate::Step::rerun_within`].
    pub fn rerun_within(self, timeout: Duration) -> Self {
        Self { inner: self.inner.rerun_within(timeout), driver: self.driver }
    }

    /// See [`crate::Step::retry`].
    pub fn retry(self, backoff: Backoff) -> RetryingStep<'a, S> {
        RetryingStep { inner: self.inner.retry(backoff), driver: self.driver }
    }

    /// See [`crate::Step::run`].
    pub fn run<T, E>(self, effect: impl FnOnce(IdempotencyKey) -> Result<T, E>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
    {
        let entered = self.driver.enter();
        entered.run(self.inner.run(|key| entered.outside(|| effect(key))))
    }

    /// See [`crate::Step::run_or_ask`].
    pub fn run_or_ask<T, E, AskError>(
        self,
        effect: impl FnOnce(IdempotencyKey) -> Result<T, E>,
        ask: impl FnOnce(IdempotencyKey) -> Result<Option<T>, AskError>,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
        AskError: Into<StepError>,
    {
        let entered = self.driver.enter();
        entered.run(
            self.inner.run_or_ask(
                |key| entered.outside(|| effect(key)),
                |key| entered.outside(|| ask(key)),
            ),
        )
    }
}

/// The blocking [`RetryingStep`](crate::RetryingStep).
#[derive(Debug)]
#[must_use = "a step does nothing until it is run"]
pub struct RetryingStep<'a, S> {
    inner: retrying::RetryingStep<'a, S>,
    driver: &'a Driver,
}

impl<S: Store> RetryingStep<'_, S> {
    /// See [`crate::Step::rerun`].
    pub fn rerun(self) -> Self {
        Self { inner: self.inner.rerun(), driver: self.driver }
    }

    /// See [`crate::Step::rerun_within`].
    pub fn rerun_within(self, timeout: Duration) -> Self {
        Self { inner: self.inner.rerun_within(timeout), driver: self.driver }
    }

    /// See [`crate::RetryingStep::run`].
    pub fn run<T, E>(self, mut effect: impl FnMut(IdempotencyKey) -> Result<T, E>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
    {
        let entered = self.driver.enter();
        entered.run(self.inner.run(|key| entered.outside(|| effect(key))))
    }

    /// See [`crate::RetryingStep::run_or_ask`].
    pub fn run_or_ask<T, E, AskError>(
        self,
        mut effect: impl FnMut(IdempotencyKey) -> Result<T, E>,
        mut ask: impl FnMut(IdempotencyKey) -> Result<Option<T>, AskError>,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
        AskError: Into<StepError>,
    {
        let entered = self.driver.enter();
        entered.run(
            self.inner.run_or_ask(
                |key| entered.outside(|| effect(key)),
                |key| entered.outside(|| ask(key)),
            ),
        )
    }
}
