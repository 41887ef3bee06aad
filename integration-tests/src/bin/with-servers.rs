//! Runs a command beside servers that last as long as it does, for the Python package's tests.

use std::process::ExitCode;

use clap::Parser;
use futures_util::future::join_all;
use integration_tests::{Kind, Target};
use tokio::process::Command;

/// The command finds each server's URL in LEASEHOLD_TEST_URL_KIND, such as LEASEHOLD_TEST_URL_REDIS.
#[derive(Parser)]
struct Options {
    /// The kinds of server, with commas between them
    #[arg(long, required = true, value_delimiter = ',')]
    kinds: Vec<String>,

    /// Sync commits as in production, for benchmarks
    #[arg(long)]
    durable: bool,

    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let start = async |id: &String| match options.durable {
        true => Target::durable(Kind::from_id(id)).await,
        false => Target::private(Kind::from_id(id)).await,
    };
    let targets = join_all(options.kinds.iter().map(start)).await;
    let urls = targets.iter().map(|target| {
        (format!("LEASEHOLD_TEST_URL_{}", target.kind().id().to_uppercase()), target.store_url())
    });
    let mut command = Command::new(&options.command[0]);
    let status = command.args(&options.command[1..]).envs(urls).status().await;
    if status.expect("run the command").success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
