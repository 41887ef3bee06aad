//! Compiles the manual's Rust blocks as doctests.

#[doc = include_str!("../../README.md")]
mod readme {}
#[doc = include_str!("../../docs/architecture.md")]
mod architecture {}
#[doc = include_str!("../../docs/etcd.md")]
mod etcd {}
#[doc = include_str!("../../docs/jobs.md")]
mod jobs {}
#[doc = include_str!("../../docs/locks.md")]
mod locks {}
#[doc = include_str!("../../docs/messages.md")]
mod messages {}
#[doc = include_str!("../../docs/operations.md")]
mod operations {}
#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}
#[doc = include_str!("../../docs/redis.md")]
mod redis {}
#[doc = include_str!("../../docs/services.md")]
mod services {}
#[doc = include_str!("../../docs/tasks.md")]
mod tasks {}
#[doc = include_str!("../../docs/workers.md")]
mod workers {}
