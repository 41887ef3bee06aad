//! What `doctor` says of a database.

use integration_tests::SOON;
use leasehold::adapter::Verdict;
use leasehold::{Namespace, Store};
use leasehold_postgres::PostgresStore;

/// The verdict and the words of one of `doctor`'s checks.
pub async fn finding(store: &PostgresStore, check: &str) -> (Verdict, String) {
    let findings = store.inspect(&Namespace::default(), SOON).await;
    let found = findings.into_iter().find(|finding| finding.check == check).expect(check);
    (found.verdict, found.detail)
}
