//! What goes wrong for the users of locks, played out on real servers.
//!
//! Each story is written once, and `run_on!` lists the kinds of server that it applies to.
//! A, B and C are separate clients.

mod batches;
mod cancellation;
mod clocks;
mod data_loss;
mod doubt;
mod floods;
mod footprint;
mod foreign;
mod frozen;
mod garbage;
mod growth;
mod grpc_relay;
mod late_errors;
mod late_requests;
mod links;
mod malformed_replies;
mod pruning;
mod refusals;
mod resends;
mod shell;
mod slow_links;
mod unpolled;
