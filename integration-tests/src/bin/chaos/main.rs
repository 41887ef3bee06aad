//! Runs `leasehold verify` on clusters of its own while it breaks them. See `docs/chaos.md`.

mod plan;
mod report;
mod topology;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use futures_util::FutureExt;
use futures_util::future::join_all;
use integration_tests::{EtcdCluster, Postgres, RedisCluster, Sentinel};
use tokio::signal::unix::{SignalKind, signal};

use self::plan::Kind;
use self::report::Report;
use self::topology::Topology;
use self::workload::Workload;

/// Runs `leasehold verify` on local clusters while it breaks them
///
/// Prints each fault on stderr, and a line of JSON per topology on stdout. Exits 1 if a run fails.
/// SIGTERM ends the runs after their current faults, with the figures so far.
#[derive(Parser)]
#[command(bin_name = "scripts/chaos")]
struct Options {
    /// The backends, which run at the same time
    #[arg(value_name = "TOPOLOGY", default_values = ["etcd", "sentinel", "cluster"])]
    topologies: Vec<Name>,

    /// The least number of faults for each
    #[arg(long, value_name = "N", default_value_t = 20)]
    faults: usize,

    /// Go on with faults until this many updates are acknowledged
    #[arg(long, value_name = "N", default_value_t = 1)]
    updates: usize,

    /// Decides the faults
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,

    /// The control: bypass fencing, and fail unless updates are lost
    #[arg(long)]
    unfenced: bool,

    /// Leave the workers alone, and require work to resume on every lock
    #[arg(long)]
    no_pauses: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Etcd,
    Sentinel,
    Cluster,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let postgres = Postgres::start().await;
    let runs = options.topologies.iter().map(async |name| {
        let store = postgres.create_database().await.url();
        let report = match name {
            Name::Etcd => run::<EtcdCluster>("etcd", &store, &options).await,
            Name::Sentinel => run::<Sentinel>("sentinel", &store, &options).await,
            Name::Cluster => run::<RedisCluster>("cluster", &store, &options).await,
        };
        println!("{}", report.json());
        report.failures().is_empty()
    });
    if join_all(runs).await.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

async fn run<'a, T: Topology>(name: &'a str, store: &str, options: &'a Options) -> Report<'a> {
    let mut terminate = signal(SignalKind::terminate()).expect("listen for SIGTERM");
    let servers = T::start().await;
    let mut workload = Workload::start(&servers.url(), store, options);
    workload.time_to_resume().await.expect("the workload starts");
    let (started, mut faults) = (Instant::now(), Vec::new());
    let mut old = servers.snapshot().await;

    for fault in plan::faults(options.seed) {
        let enough = faults.len() >= options.faults && workload.acknowledged() >= options.updates;
        if enough || terminate.recv().now_or_never().is_some() {
            break;
        }
        // The next restore brings back what this one undoes.
        let next = if fault.kind == Kind::Restore { Some(servers.snapshot().await) } else { None };
        let injected = Instant::now();
        servers.inject(fault, &old).await;
        servers.wait_until_healthy().await;
        let (healed, resumed) = (injected.elapsed(), workload.time_to_resume().await);
        faults.push((fault.kind, resumed));
        old = next.unwrap_or(old);

        let progress = format!("{name} {}: {:?}", faults.len(), fault.kind);
        let Some(resumed) = resumed else {
            eprintln!("{progress}, and work has not resumed");
            break;
        };
        let updates = workload.acknowledged();
        eprintln!(
            "{progress}, healthy in {healed:.2?}, resumed in {resumed:.2?}, {updates} updates"
        );
    }
    let elapsed = started.elapsed();
    Report { topology: name, options, faults, counts: workload.finish().await, elapsed }
}
