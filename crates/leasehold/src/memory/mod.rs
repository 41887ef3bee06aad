//! A backend and a store inside one process, for tests.

mod backend;
mod store;

pub use backend::MemoryBackend;
pub use store::MemoryStore;
