//! The library over the memory backend and store, with faults injected and tokio's clock paused.

#![cfg(test)]

mod batcher;
mod cancellation;
mod claims;
mod doubt;
mod errors;
mod faulty;
mod input;
mod layout;
mod lease;
mod metrics;
mod own_task;
mod parsers;
mod rig;
mod runtimes;
mod several_leases;
mod sharing;
mod shutdown;
mod spans;
mod task_operators;
mod task_results;
mod task_rig;
mod task_steps;
mod task_worker;
mod turns;
mod wild_tokens;
mod writes;
