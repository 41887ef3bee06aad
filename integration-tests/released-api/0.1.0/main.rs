//! Uses all of 0.1.0's public API. `scripts/check-api` compiles it, and nothing runs it.
//!
//! Each type and trait has a module. A function there has the signature of the released function
//! of the same name, and calls it. `fields`, `variants`, `traits` and `is_*` pin the rest of a
//! type. A trait is implemented as `Minimal`, with its required items, and as `Complete`, with all.

// Nothing is called or awaited, and later versions may deprecate what this program uses.
#![allow(dead_code, deprecated, unused_must_use)]

mod adapter_backend;
mod adapter_helpers;
mod adapter_store;
mod composed_locks;
mod conformance;
mod connect;
mod data;
mod errors;
mod etcd;
mod fences;
mod locks;
mod memory;
mod metrics;
mod pages;
mod postgres;
mod redis;
mod sqlite;
mod steps;
mod tasks;
mod tower;

/// Refuses a value that would only coerce to `T`, as `&String` does to `&str`.
fn exactly<T>(value: impl Is<T>) -> T {
    value.itself()
}

trait Is<T> {
    fn itself(self) -> T;
}

impl<T> Is<T> for T {
    fn itself(self) -> T {
        self
    }
}

/// Refuses a future that cannot be spawned on a runtime with several threads.
fn send<F: Future + Send>(future: F) -> F {
    future
}

/// An associated type that would not meet a stricter bound.
pub struct OnlySend(Box<dyn Send>);
