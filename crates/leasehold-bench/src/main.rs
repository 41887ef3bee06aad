//! Benchmarks on servers that this program starts on loopback. Run it through `scripts/bench`.

mod figures;
mod servers;
mod workloads;

use clap::{Parser, ValueEnum};

use crate::figures::Report;
use crate::workloads::Workload;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Failure>;

#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything]
    workloads: Vec<Workload>,

    /// Rounds per comparison. The contenders take turns within each
    #[arg(long, default_value_t = 5, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=100))]
    rounds: usize,

    /// Shrink the workloads a hundredfold, to try the benchmark itself
    #[arg(long)]
    quick: bool,

    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    fn scaled(&self, count: usize) -> usize {
        if self.quick { count.div_ceil(100) } else { count }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let mut report = Report::new(options.json);
    let chosen =
        if options.workloads.is_empty() { Workload::value_variants() } else { &options.workloads };
    for workload in chosen {
        workload.run(&options, &mut report).await?;
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report.figures)?);
    }
    Ok(())
}
