//! Values of many MiB.

mod exhaustion;
#[cfg(target_os = "linux")]
mod memory;
mod uploads;

use rand::{Rng, SeedableRng};

/// Bytes that no server can compress.
fn noise(length: usize) -> Vec<u8> {
    // An unoptimised generator is slow, and no compression looks back this far.
    let mut block = vec![0; 100_003];
    rand::rngs::StdRng::seed_from_u64(1).fill_bytes(&mut block);
    let mut bytes = block.repeat(length.div_ceil(block.len()));
    bytes.truncate(length);
    bytes
}
