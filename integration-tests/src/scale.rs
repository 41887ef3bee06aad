//! How large the load tests are.

const SCALE: &str = "LEASEHOLD_LOAD_SCALE";

/// `count` times `LEASEHOLD_LOAD_SCALE`, if that is set.
pub fn scaled(count: usize) -> usize {
    let Ok(text) = std::env::var(SCALE) else { return count };
    let scale = text.parse::<usize>().ok().filter(|scale| (1..=100).contains(scale));
    count * scale.unwrap_or_else(|| panic!("{SCALE} is {text:?}: use a whole number from 1 to 100"))
}
