//! The flags and the members that an inspection reports.

use integration_tests::{Etcd, NAME, assert_found, fails_with};
use leasehold::ErrorKind;
use leasehold::adapter::Verdict::{Fault, Passed, Warning};

use super::{client, inspect_backend, inspect_store, patient_client};

#[tokio::test]
async fn the_default_flags_pass() {
    let url = Etcd::shared().await.url();
    let (backend, store) = tokio::join!(inspect_backend(&url), inspect_store(&url));
    for check in ["persistence", "streams", "request limits"] {
        assert_found(&backend, check, Passed, "");
        assert_found(&store, check, Passed, "");
    }
    assert_found(&backend, "leases", Passed, "2s");
}

#[tokio::test]
async fn each_flag_that_weakens_a_guarantee_is_named() {
    let etcd = Etcd::start_with(&[
        "--unsafe-no-fsync",
        "--max-concurrent-streams=8",
        "--max-txn-ops=64",
        "--max-request-bytes=1000000",
        "--election-timeout=2000",
    ])
    .await;
    let url = etcd.url();
    let (backend, store) = tokio::join!(inspect_backend(&url), inspect_store(&url));

    assert_found(&backend, "persistence", Warning, "remove --unsafe-no-fsync");
    assert_found(&backend, "streams", Warning, "only 8");
    assert_found(&backend, "request limits", Warning, "raise --max-txn-ops to");
    assert_found(&backend, "leases", Warning, "3s whatever its TTL: lower --election-timeout");
    assert_found(&store, "persistence", Fault, "remove --unsafe-no-fsync");
    assert_found(&store, "request limits", Warning, "--max-txn-ops and --max-request-bytes");
}

#[tokio::test]
async fn a_learner_is_passed_over_and_alone_it_is_named() {
    let etcd = Etcd::start().await;
    let learner = etcd.start_replica().await;
    let both = format!("etcd://{},{}", learner.address(), etcd.address());
    // Each client begins at a random address.
    for _ in 0..8 {
        patient_client(&both).lock(NAME).await.unwrap().release().await.unwrap();
    }
    assert_found(&inspect_backend(&both).await, "quorum", Warning, "with 1 member");

    let alone = client(&format!("etcd://{}", learner.address())).lock(NAME).await;
    let message = fails_with(ErrorKind::Unavailable, alone).to_string();
    assert!(message.contains("learner; list voting members"), "{message}");
}
