//! Benchmarks on servers that this program starts on loopback. Run it through `scripts/bench`.

mod chart;
mod contenders;
mod figures;
mod gauges;
mod load;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum};
use integration_tests::Kind;

use crate::figures::Report;
use crate::workloads::Workload;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Failure>;

const STORES: [Kind; 4] = [Kind::Redis, Kind::Etcd, Kind::Sqlite, Kind::Postgres];
const MYSQLS: [Kind; 2] = [Kind::MySql, Kind::MariaDb];

#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything]
    workloads: Vec<Workload>,

    /// Rounds per comparison. The contenders take turns within each
    #[arg(long, default_value_t = 5, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=100))]
    rounds: usize,

    /// Put the server this far away, such as 20ms, for updates, peers, permits, crowds and pairs
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    round_trip: Option<Duration>,

    /// Shrink the workloads a hundredfold, to try the benchmark itself
    #[arg(long)]
    quick: bool,

    /// Print the figures as JSON
    #[arg(long)]
    json: bool,

    /// Only on this server
    #[arg(long, value_parser = PossibleValuesParser::new(STORES.into_iter().chain(MYSQLS).map(Kind::id)).map(|id| Kind::from_id(&id)))]
    server: Option<Kind>,

    /// Draw SVG charts into this folder
    #[arg(long, value_name = "FOLDER")]
    charts: Option<PathBuf>,

    #[arg(long, hide = true, num_args = 3, value_names = ["URL", "LOCKS", "TTL_MS"])]
    hold: Vec<String>,

    #[arg(long, hide = true, num_args = 3, value_names = ["URL", "OPERATION", "BYTES"])]
    transfer: Vec<String>,
    #[arg(long, hide = true, num_args = 3, value_names = ["OPERATION", "URL", "NAMESPACE"])]
    move_half: Vec<String>,
}

impl Options {
    /// How long one contender is measured in one round.
    fn window(&self) -> Duration {
        Duration::from_millis(if self.quick { 100 } else { 1000 })
    }

    fn wants(&self, kind: Kind) -> bool {
        self.server.is_none_or(|wanted| wanted.name() == kind.name())
    }

    fn scaled(&self, count: usize) -> usize {
        if self.quick { count.div_ceil(100) } else { count }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    if let [url, locks, ttl_ms] = &options.hold[..] {
        return workloads::hold(url, locks.parse()?, Duration::from_millis(ttl_ms.parse()?)).await;
    }
    if let [url, operation, bytes] = &options.transfer[..] {
        return workloads::transfer(url, operation, bytes.parse()?).await;
    }
    if let [operation, url, namespace] = &options.move_half[..] {
        return workloads::move_half(operation, url, namespace).await;
    }
    let mut report = Report::new(options.json);
    let chosen =
        if options.workloads.is_empty() { Workload::value_variants() } else { &options.workloads };
    for workload in chosen {
        workload.run(&options, &mut report).await?;
    }
    if let Some(folder) = &options.charts {
        chart::draw(
            &folder.join("peers.svg"),
            "leasehold's rate as a multiple of a peer's",
            "rate",
            &report.figures,
        )?;
        chart::draw(
            &folder.join("updates.svg"),
            "Milliseconds for one update",
            "ms per update",
            &report.figures,
        )?;
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report.figures)?);
    }
    Ok(())
}
