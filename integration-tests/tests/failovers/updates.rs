//! An update while no replica confirms its claim.

use integration_tests::{NAME, SOON, run_on};
use leasehold::{Error, MemoryBackend};

use super::replicated::{BRIEFLY, Replicated, locks};

run_on!(the_closure_waits_for_a_durable_claim:
    redis = Replicated::redis(), postgres = Replicated::postgres());
async fn the_closure_waits_for_a_durable_claim(servers: Replicated) {
    let (backend, store, mut runs) = (MemoryBackend::new(), servers.store(), 0);
    let mut add_one = async |timeout| {
        let add = async |old: Option<u32>| {
            runs += 1;
            Ok::<_, Error>(old.unwrap_or(0) + 1)
        };
        let locks = locks(&backend, timeout);
        let updated = Box::pin(locks.lock(NAME).update_json(&store, "n", add)).await;
        // Or the next may queue behind this release, and then waits for the outage to end.
        locks.flush().await.unwrap();
        updated
    };
    add_one(SOON).await.unwrap();

    servers.link().freeze();
    assert!(servers.showing_unconfirmed(add_one(BRIEFLY)).await.unwrap_err().is_transient());
    servers.link().thaw();
    assert_eq!((add_one(SOON).await.unwrap(), runs), (2, 2));
}
