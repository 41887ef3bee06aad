//! The workloads, a file for each kind.

mod crowds;
mod large_values;
mod moves;
mod partitions;
mod peers;
mod scale;
mod tasks;
mod transactions;
mod updates;
mod workers;

use clap::ValueEnum;
use integration_tests::unique;
use leasehold::{Locks, MemoryBackend};

pub use self::large_values::transfer;
pub use self::moves::move_half;
pub use self::scale::hold;
use crate::figures::Report;
use crate::{Options, Result};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// The whole job of lock, read, write and unlock, beside unfenced locks
    Updates,
    /// Cycles of acquire and release, beside other locks
    Peers,
    /// A busy semaphore, beside a polled sorted set
    Permits,
    /// Permits, waiters and readers in their hundreds, 20 ms from the server
    Crowds,
    /// One task's updates, on every backend and store
    Pairs,
    /// A fenced PostgreSQL or MySQL transaction beside a plain one
    Transactions,
    /// One name after many cycles
    Aging,
    /// The server's work with a long queue
    Waiters,
    /// Many locks held at once
    Held,
    /// The time to replace a killed holder
    Takeover,
    /// 1,024 partitions over 32 workers: the time to settle, and what they cost then
    Partitions,
    /// The time and memory for values of 6 and 60 MiB. Needs Linux
    LargeValues,

    /// The cost of a task's steps
    Steps,
    /// Many steps of one task at once, far from the store
    ParallelSteps,
    /// The cost of listing unfinished tasks
    Sweeps,
    /// An idle worker beside sleeping tasks: its traffic, and how soon it starts work
    IdleWorker,
    /// A backlog of tasks, for 2 workers and for 20
    Drain,
    /// The time and memory to move 10,000 and 100,000 tasks from SQLite to PostgreSQL. Needs Linux
    Move,
}

impl Workload {
    pub async fn run(self, options: &Options, report: &mut Report) -> Result<()> {
        match self {
            Self::Updates => {
                peers::updates(options, report).await?;
                updates::sqlite(options, report).await
            }
            Self::Peers => peers::locks(options, report).await,
            Self::Permits => peers::permits(options, report).await,
            Self::Crowds => crowds::crowds(options, report).await,
            Self::Pairs => updates::pairs(options, report).await,
            Self::Transactions => transactions::transactions(options, report).await,
            Self::Aging => scale::aging(options, report).await,
            Self::Waiters => scale::waiters(options, report).await,
            Self::Held => scale::held(options, report).await,
            Self::Takeover => scale::takeover(options, report).await,
            Self::Partitions => partitions::partitions(options, report).await,
            Self::LargeValues => large_values::large_values(options, report).await,

            Self::Steps => tasks::steps(options, report).await,
            Self::ParallelSteps => tasks::parallel_steps(options, report).await,
            Self::Sweeps => tasks::sweeps(options, report).await,
            Self::IdleWorker => workers::idle(options, report).await,
            Self::Drain => workers::drain(options, report).await,
            Self::Move => moves::moves(options, report).await,
        }
    }
}

/// Leases that cost next to nothing, in a new namespace, for measuring a store alone.
fn memory_locks() -> Result<Locks> {
    Ok(Locks::builder(MemoryBackend::new()).namespace(unique("bench")).build()?)
}
