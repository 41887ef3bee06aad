//! What an adapter reports about its server.

use leasehold::adapter::{Finding, Verdict};

/// `check` must be among `findings`, with that verdict and with `words` in its detail.
#[track_caller]
pub fn assert_found(findings: &[Finding], check: &str, verdict: Verdict, words: &str) {
    let found = findings.iter().find(|finding| finding.check == check);
    let fits = found.is_some_and(|found| found.verdict == verdict && found.detail.contains(words));
    assert!(fits, "no {check} that is {verdict:?} and says {words:?} in {findings:#?}");
}
