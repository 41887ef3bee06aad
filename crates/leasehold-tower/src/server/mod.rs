//! The service's side: no handler runs before its caller's fence has been claimed.

mod body;
mod in_flight;
mod layer;
mod service;
mod turn;

pub use body::FencedBody;
pub use layer::RequireFenceLayer;
pub use service::RequireFence;
pub use turn::Turn;
