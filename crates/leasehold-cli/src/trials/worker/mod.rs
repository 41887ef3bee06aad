//! Worker processes: copies of this program that answer requests, a line of JSON each way, and
//! that can be stopped and resumed.
//!
//! [`Worker`] is the parent's end and [`serve`] the worker's. No worker outlives its parent.

mod failure;
mod pipe;
mod process;
mod serve;

pub use self::failure::broken;
pub use self::process::Worker;
pub use self::serve::serve;
