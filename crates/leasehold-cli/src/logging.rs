//! What `-v` and `RUST_LOG` show.

use tracing_subscriber::EnvFilter;

use crate::output::Stderr;

/// Logs to stderr: as much as `verbosity` asks for, or else what `RUST_LOG` does.
pub fn start_logging(verbosity: u8) {
    // Drivers may log what they send, credentials included, so `-v` covers our crates only.
    let filter = match verbosity {
        0 => std::env::var("RUST_LOG").unwrap_or_default(),
        1 => "leasehold=info".to_owned(),
        2 => "leasehold=debug".to_owned(),
        _ => "leasehold=trace".to_owned(),
    };
    if !filter.is_empty() {
        let logs = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter));
        let _ = logs.with_writer(|| Stderr).log_internal_errors(false).try_init();
    }
}
