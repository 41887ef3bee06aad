//! The TTLs and timeouts that the suites share.

use std::time::Duration;

/// For leases that have to run out or be renewed.
pub const TTL: Duration = Duration::from_secs(3);
/// Neither expiry nor the first renewal comes within a test, so neither can hide a failure.
pub const LONG_TTL: Duration = Duration::from_secs(600);
/// How long anything may take for which no bound is promised.
pub const SOON: Duration = Duration::from_secs(25);
/// Added to promised bounds: etcd deletes up to half a second late, and the machine may be busy.
pub const SLACK: Duration = Duration::from_secs(2);
/// How long a whole run of `leasehold demo` or `leasehold verify` may take.
pub const RUN_TIMEOUT: Duration = Duration::from_secs(90);
