//! Partitions on real servers.

mod consumers;
mod spread;
