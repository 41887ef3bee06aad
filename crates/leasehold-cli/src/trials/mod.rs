//! `demo` and `verify`, which stall and kill real lock holders, and what only those two use.

mod attach;
pub mod demo;
mod interrupts;
mod scratch;
pub mod verify;
mod worker;
