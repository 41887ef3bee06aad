//! The crate's only source of randomness, so that a simulation can replay it.

use std::cell::Cell;

use rand::distr::{Distribution, StandardUniform};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

thread_local! {
    static NEXT_SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

/// For simulations only: makes this thread's owners, ids and pauses follow from `seed`. Two threads
/// with one seed draw the same owners, so they must never share a backend or a store.
pub fn seed_this_thread(seed: u64) {
    NEXT_SEED.set(Some(seed));
}

pub(crate) fn is_seeded() -> bool {
    NEXT_SEED.get().is_some()
}

pub(crate) fn random<T>() -> T
where
    StandardUniform: Distribution<T>,
{
    let Some(seed) = NEXT_SEED.get() else { return rand::random() };
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    NEXT_SEED.set(Some(rand::Rng::next_u64(&mut generator)));
    generator.random()
}
