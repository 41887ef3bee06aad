//! Fencing the application's own tables, in PostgreSQL and SQLite.

mod blockers;
mod connecting;
mod crowds;
mod durability;
mod evictions;
mod failures;
mod fences;
mod keys;
mod programs;
mod schema;
mod several;
mod steps;
mod support;
mod takeover;
mod transactions;
mod trigger;
mod twins;
mod upgrade;
