//! Names that keep tests on a shared server apart.

/// `prefix`, a dash and 16 random hex digits.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", rand::random::<u64>())
}
