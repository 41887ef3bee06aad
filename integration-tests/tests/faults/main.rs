//! What goes wrong for the users of locks, played out on real servers.
//!
//! Each story is written once, and `run_on!` lists the kinds of server that it applies to.
//! A, B and C are separate clients.

mod amnesia;
mod batches;
mod cancellation;
mod clocks;
mod doubt;
mod floods;
mod foreign;
mod frozen;
mod garbage;
mod growth;
mod late_errors;
mod links;
mod nonsense;
mod pruning;
mod refusals;
mod resends;
mod support;
mod unpolled;
