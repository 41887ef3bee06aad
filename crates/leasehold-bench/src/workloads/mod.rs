//! The workloads, a file for each kind.

mod tasks;

use clap::ValueEnum;

use crate::figures::Report;
use crate::{Options, Result};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// The cost of a task's steps
    Steps,
    /// The cost of finding abandoned tasks
    Sweeps,
}

impl Workload {
    pub async fn run(self, options: &Options, report: &mut Report) -> Result<()> {
        match self {
            Self::Steps => tasks::steps(options, report).await,
            Self::Sweeps => tasks::sweeps(options, report).await,
        }
    }
}
