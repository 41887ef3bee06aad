//! The options of `leasehold verify`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use crate::duration;

#[derive(Args)]
pub struct Verify {
    /// How long to run; a freeze that is under way is seen through
    #[arg(long, value_name = "D", default_value = "30s", allow_hyphen_values = true)]
    #[arg(value_parser = parse_duration)]
    pub(super) duration: Duration,

    /// How many worker processes to run, 2 to 32
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(2..=32))]
    pub(super) workers: u8,

    /// Decides the order of the faults [default: random]
    #[arg(long, value_name = "S")]
    pub(super) seed: Option<u64>,

    /// The workers' lease time, which a frozen holder overstays
    #[arg(long, value_name = "D", default_value = "2s", allow_hyphen_values = true)]
    #[arg(value_parser = parse_ttl)]
    pub(super) ttl: Duration,

    /// The control: take the locks but bypass fencing, which loses updates
    #[arg(long)]
    pub(super) unfenced: bool,

    /// Neither freeze nor kill workers, for when you inject faults yourself
    #[arg(long)]
    pub(super) no_pauses: bool,

    /// Print the result as a JSON object
    #[arg(long)]
    pub(super) json: bool,

    /// Print a line of JSON per event on stderr, instead of progress
    #[arg(long)]
    pub(super) events: bool,

    /// Write a page with the result and a timeline
    #[arg(long, value_name = "FILE.html")]
    pub(super) report: Option<PathBuf>,
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const MAX: Duration = Duration::from_secs(24 * 60 * 60);
    let in_range = |duration: &Duration| !duration.is_zero() && *duration <= MAX;
    Some(duration::parse(text)?).filter(in_range).ok_or("use more than 0, up to 24h")
}

fn parse_ttl(text: &str) -> Result<Duration, &'static str> {
    const MIN: Duration = Duration::from_millis(100);
    Some(parse_duration(text)?).filter(|ttl| *ttl >= MIN).ok_or("use 100ms to 24h")
}
