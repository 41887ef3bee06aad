//! Fencing the application's own tables, in PostgreSQL and SQLite.

mod bank;
mod blockers;
mod connecting;
mod crowds;
mod driver;
mod durability;
mod evictions;
mod failures;
mod fences;
mod findings;
mod keys;
mod latch;
mod memory_leases;
mod multi;
mod programs;
mod schema;
mod steps;
mod takeover;
mod transactions;
mod trigger;
mod twins;
mod upgrade;
