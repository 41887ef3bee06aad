//! The two searches: through every state of a sound model, and to the fault of a flawed one.

use std::fmt::Debug;
use std::hash::Hash;

use stateright::{Checker, HasDiscoveries, Model, Path};

/// No flaw takes more actions to show.
const MAX_RUN: usize = 30;

/// Each `always` property must hold in every state, and each `sometimes` property in at least one.
pub fn verify<M>(model: M)
where
    M: Model + Send + Sync + 'static,
    M::State: Clone + Debug + Hash + PartialEq + Send + Sync,
    M::Action: Clone + Debug + PartialEq,
{
    let checker = model.checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}

/// A shortest run that breaks `property`.
pub fn counterexample<M>(model: M, property: &'static str) -> Vec<M::Action>
where
    M: Model + Clone + Send + Sync + 'static,
    M::State: Clone + Debug + Hash + PartialEq + Send + Sync,
    M::Action: Clone + Debug + PartialEq,
{
    let search = |below: usize| {
        let found = HasDiscoveries::AnyOf([property].into());
        // A depth counts states, of which a run has one more than actions.
        let checker = model.clone().checker().finish_when(found).target_max_depth(below + 1);
        checker.spawn_bfs().join().discovery(property).map(Path::into_actions)
    };
    let mut run = search(MAX_RUN).unwrap_or_else(|| panic!("nothing breaks \"{property}\""));
    // The checker searches a little past its first find, and keeps the last.
    while let Some(shorter) = search(run.len()) {
        run = shorter;
    }
    println!("against \"{property}\": {run:?}");
    run
}

/// Keeps `network` sorted, so that the order of sending makes no new state.
pub fn post<R: Ord>(network: &mut Vec<R>, request: R) {
    if let Err(at) = network.binary_search(&request) {
        network.insert(at, request);
    }
}
