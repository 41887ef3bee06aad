//! Numbered locks, spread evenly over the workers that are alive.
//!
//! Each worker shows a [`card`] in the [`roster`], and all make the same [`plan`] from those cards.
//! Only the locks exclude workers from each other, so two plans that differ cost time and nothing else.

mod card;
mod handle;
mod plan;
mod roster;
mod runner;
mod shift;

pub use handle::Partition;
pub use runner::Partitions;
