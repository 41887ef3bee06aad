//! Workers, messages and the example agent on every store.

#[path = "../../../crates/leasehold-sqlite/examples/agent_worker/agent.rs"]
mod agent;
mod interruptions;
mod workers;
