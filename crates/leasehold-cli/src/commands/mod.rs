//! The command line, and its subcommands in a file each.

mod check;
mod completions;
mod delete;
mod doctor;
mod export;
mod get;
mod import;
mod prune;
mod put;
mod receive;
mod revoke;
mod run;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod schema;
mod status;
mod step;
mod task;

use clap::{Parser, Subcommand};
use leasehold::Result;

use crate::settings::Settings;
use crate::trials::{demo, verify};

/// Run commands under distributed locks with fencing tokens
#[derive(Parser)]
#[command(name = "leasehold", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command while holding a lock
    Run(run::Run),
    /// Print a value of the lock that is held
    Get(get::Get),
    /// Set a value of the lock that is held
    Put(put::Put),
    /// Remove a value of the lock that is held
    Delete(delete::Delete),
    /// Run, inspect and repair resumable tasks
    #[command(subcommand)]
    Task(task::Task),
    /// Inside a task: run a command and record its result, or replay that
    Step(step::Step),
    /// Inside a task: print the next message of a topic, or replay it
    Receive(receive::Receive),
    /// Remove ended tasks and idle marks from the store
    Prune(prune::Prune),
    /// Show who holds and waits for locks
    Status(status::Status),
    /// Exit with 1 if a job is overdue, held too long, parked or has an unknown outcome
    Check(check::Check),
    /// Print the store's content as JSON Lines, for a backup or a move
    Export(export::Export),
    /// Read an export from stdin into the store
    Import(import::Import),
    /// Take a lock from its holder, and fence that holder out of the store
    Revoke(revoke::Revoke),
    /// Check the backend and the store, and say how to fix what is wrong
    Doctor(doctor::Doctor),
    /// Print the SQL that sets up a store, for migration tools
    #[cfg(any(feature = "mysql", feature = "postgres"))]
    Schema(schema::Schema),
    /// Print the script that lets a shell complete these commands
    Completions(completions::Completions),
    /// Stall a lock holder, and see which protection saves its data
    Demo,
    #[command(name = demo::WORKER_COMMAND, hide = true)]
    DemoWorker,
    /// Freeze and kill workers on your servers, and count the updates that are lost
    Verify(verify::Verify),
    #[command(name = verify::WORKER_COMMAND, hide = true)]
    VerifyWorker,
}

impl Command {
    /// Gives the exit code. The caller reports an error, and derives the code from its kind.
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        match self {
            Self::Run(run) => run.execute(settings).await,
            Self::Get(get) => get.execute(settings).await,
            Self::Put(put) => put.execute(settings).await,
            Self::Delete(delete) => delete.execute(settings).await,
            Self::Task(task) => task.execute(settings).await,
            Self::Step(step) => step.execute(settings).await,
            Self::Receive(receive) => receive.execute(settings).await,
            Self::Prune(prune) => prune.execute(settings).await,
            Self::Doctor(doctor) => doctor.execute(settings).await,
            Self::Status(status) => status.execute(settings).await,
            Self::Check(check) => check.execute(settings).await,
            Self::Export(export) => export.execute(settings).await,
            Self::Import(import) => import.execute(settings).await,
            #[cfg(any(feature = "mysql", feature = "postgres"))]
            Self::Schema(schema) => Ok(schema.execute()),
            Self::Revoke(revoke) => revoke.execute(settings).await,
            Self::Completions(completions) => Ok(completions.execute()),
            Self::Demo => demo::execute(settings).await,
            Self::DemoWorker => demo::execute_worker(settings).await,
            Self::Verify(verify) => verify.execute(settings).await,
            Self::VerifyWorker => verify::execute_worker(settings).await,
        }
    }
}
