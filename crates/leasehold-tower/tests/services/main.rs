//! The layers, over real HTTP and gRPC on loopback.

// clippy.toml exempts test functions, but not their helpers.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod client;
mod exclusive;
mod grpc;
mod grpc_web;
mod hold;
mod stalls;
mod statuses;
mod support;
