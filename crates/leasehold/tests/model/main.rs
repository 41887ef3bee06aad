//! Exhaustive checks of small models of the rules, and of the need for each rule.
//!
//! Each model takes the `Flaw` to have, if any, and ends with its tests.

#![cfg(test)]

mod fences;
mod handles;
mod permits;
mod pruning;
mod readers;
mod search;
mod sql_steps;
mod writers;
