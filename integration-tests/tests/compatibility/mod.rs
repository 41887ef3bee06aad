//! What a release has stored or promised, every later version must still read or do.
//!
//! Each folder in `integration-tests/released` is from one release, and never changes.

mod agents;
mod contracts;
mod dumps;
mod fleet;
mod on_call;
mod reading;
mod stored;
mod writing;

use std::path::{Path, PathBuf};

fn releases() -> Vec<PathBuf> {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("released").read_dir().unwrap();
    let folders = Vec::from_iter(folders.map(|folder| folder.unwrap().path()));
    assert!(!folders.is_empty());
    folders
}
