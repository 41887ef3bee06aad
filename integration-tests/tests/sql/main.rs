//! Fencing the application's own tables, in PostgreSQL and SQLite.

mod blockers;
mod connecting;
mod fences;
mod programs;
mod schema;
mod several;
mod steps;
mod support;
mod takeover;
mod transactions;
mod trigger;
