//! The manual's shell and SQL blocks, run as they are written. Its Rust blocks are doctests.

mod commands;
mod jobs;
mod mending;
pub mod pages;
mod recipes;
mod terminal;
