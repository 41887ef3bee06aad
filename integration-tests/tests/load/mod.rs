//! No fault, no failure: crowds of callers with default settings, on healthy servers near and far.
//!
//! Any error fails a case, and each case ends by reading its results through another connection.

mod command;
mod costs;
mod crowd;
mod handles;
mod many_names;
mod observer;
mod precedence;
mod steps;
mod updates;
