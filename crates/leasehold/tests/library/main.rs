//! The library over the memory backend and store, with faults injected and tokio's clock paused.

#![cfg(test)]

mod batcher;
mod cancellation;
mod claims;
mod doubt;
mod errors;
mod input;
mod layout;
mod lease;
mod metrics;
mod multi;
mod on_call;
mod outages;
mod own_task;
mod parsers;
mod permits;
mod queue;
mod rig;
mod runtimes;
mod sharing;
mod shutdown;
mod slow_links;
mod spans;
mod task_agenda;
mod task_deploys;
mod task_history;
mod task_intents;
mod task_json;
mod task_messages;
mod task_occurrences;
mod task_operators;
mod task_results;
mod task_retries;
mod task_rig;
mod task_steps;
mod task_worker;
mod transfer;
mod turns;
mod updates;
mod urls;
mod wild_tokens;
mod write_log;
mod writes;
