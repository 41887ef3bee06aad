//! Tasks that survive takeover: checkpoints, and a journal of side effects.

mod digest;
mod info;
mod journal;
mod json;
mod operator;
mod prune;
mod record;
mod running;
mod step;
mod step_error;
mod tasks;
mod transact;
mod withdraw;
mod worker;

pub use info::{StepInfo, StepState, TaskInfo, TaskStatus};
pub use journal::IdempotencyKey;
pub use json::Json;
pub use prune::{Prune, Pruned};
pub use running::Task;
pub use step::Step;
pub use step_error::StepError;
pub use tasks::{Resume, Tasks};
pub use worker::Worker;
