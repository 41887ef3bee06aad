//! Which tasks a worker takes, and how many.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::page::Query;
use crate::task::record::{Record, check_version};

/// Each costs a read in every search.
const MAX_VERSIONS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) prefix: String,
    pub(super) versions: Vec<String>,
    pub(super) concurrency: usize,
    pub(super) sweep_every: Option<Duration>,
    pub(super) grace: Duration,
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        Query::prefix(&self.prefix).check()?;
        if self.concurrency == 0 || self.sweep_every == Some(Duration::ZERO) {
            return Err(Error::invalid(
                "a worker's concurrency and sweep pause must be more than 0",
            ));
        }
        if !(1..=MAX_VERSIONS).contains(&self.versions.len()) {
            return Err(Error::invalid(format!("a worker takes 1 to {MAX_VERSIONS} versions")));
        }
        self.versions.iter().try_for_each(|version| check_version(version))
    }

    pub(super) fn takes(&self, record: &Record) -> bool {
        self.versions.contains(&record.code_version)
    }
}
