//! Tests of the suite itself.

mod backends;
mod flawed_backend;
mod stores;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use tokio::runtime::Builder;

use crate::run::bounded;

/// `case` must pass without `flaw` and fail with it. It runs on a paused clock.
#[track_caller]
fn assert_caught<F: Copy + Debug>(flaw: F, case: impl AsyncFn(Option<F>)) {
    let passes = |flaw| {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        catch_unwind(AssertUnwindSafe(|| runtime.unwrap().block_on(bounded(case(flaw))))).is_ok()
    };
    assert!(passes(None), "the case fails without {flaw:?} too");
    assert!(!passes(Some(flaw)), "the case misses {flaw:?}");
}

/// A case that is missing from the list would compile, and never run.
#[test]
fn every_case_is_listed() {
    let list = include_str!("../cases.rs");
    for suite in ["backend", "store", "pair", "task", "connection"] {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(suite);
        for file in directory.read_dir().unwrap() {
            let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
            for signature in source.lines().filter_map(|line| line.strip_prefix("pub async fn ")) {
                let (case, _) = signature.split_once(['(', '<']).unwrap();
                assert!(list.contains(&format!(" {case},")), "add {case} to cases.rs");
            }
        }
    }
}
