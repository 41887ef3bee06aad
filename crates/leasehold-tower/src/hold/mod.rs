//! A service that takes a lock itself, for each request.

mod body;
mod layer;
mod lease;
mod service;

pub use body::HeldBody;
pub use layer::HoldLockLayer;
pub use service::HoldLock;
