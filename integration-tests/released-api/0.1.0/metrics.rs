//! Metrics.

fn describe_metrics() {
    leasehold::describe_metrics()
}
