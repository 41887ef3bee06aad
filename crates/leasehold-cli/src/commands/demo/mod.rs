//! `leasehold demo`: stalls a real lock holder, and shows what each kind of protection is worth.

mod actor;
mod cases;
mod report;
mod stage;
mod teller;
mod timeline;
mod verdict;

use futures_util::future::select_all;
use leasehold::{Error, ErrorKind};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::cases::CASES;
use self::stage::Stage;
use self::teller::Teller;
use crate::settings::Settings;
use crate::{exit, output, worker};

pub const WORKER_COMMAND: &str = "demo-worker";

/// Why the demo ends early.
enum Halt {
    Failed(Error),
    /// With this code, and nothing more to say.
    Exit(u8),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Result<T> = std::result::Result<T, Halt>;

pub async fn execute(settings: &Settings) -> leasehold::Result<u8> {
    let mut interrupts = Interrupts::listen()?;
    let stage = Stage::new(settings)?;
    let mut accounts = Vec::new();
    // However this ends, its workers are dropped, and so killed, before the cleanup.
    let ending = interrupts.cut_short(play(&stage, &mut accounts)).await;
    let cleanup = interrupts.cut_short(async { Ok(stage.prune(&accounts).await?) }).await;
    if let Err(Halt::Failed(error)) = cleanup {
        let namespace = stage.locks.namespace();
        output::say(format_args!("could not clean up the namespace {namespace}: {error}"));
    }
    match ending {
        Ok(code) | Err(Halt::Exit(code)) => Ok(code),
        Err(Halt::Failed(error)) => Err(error),
    }
}

/// The hidden subcommand that the workers run.
pub async fn execute_worker(settings: &Settings) -> leasehold::Result<u8> {
    worker::serve(Teller::connect(settings), Teller::answer).await?;
    Ok(exit::SUCCESS)
}

/// Plays every case, noting the `accounts` that it touches, and gives the exit code.
async fn play(stage: &Stage, accounts: &mut Vec<&str>) -> Result<u8> {
    // A server that is out of reach ends the demo before there is anything to clean up.
    teller::reach(&stage.locks, &stage.store).await?;
    report::introduction(stage)?;
    let mut verdicts = Vec::new();
    for (number, case) in (1..).zip(&CASES) {
        report::heading(number, case)?;
        accounts.push(case.account);
        let verdict = case.play(stage).await?;
        report::result(&verdict)?;
        verdicts.push(verdict);
    }
    report::summary(&verdicts)?;
    Ok(verdict::exit_code(&verdicts))
}

/// The signals that ask us to end.
struct Interrupts(Vec<(SignalKind, Signal)>);

impl Interrupts {
    fn listen() -> leasehold::Result<Self> {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let listeners = kinds.into_iter().map(|kind| Ok((kind, signal(kind)?)));
        listeners.collect::<std::io::Result<_>>().map(Self).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot listen for signals: {error}"))
        })
    }

    async fn cut_short<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let arrivals = self.0.iter_mut().map(|(kind, listener)| {
            Box::pin(async {
                listener.recv().await;
                kind.as_raw_value()
            })
        });
        tokio::select! {
            result = work => result,
            (number, ..) = select_all(arrivals) => Err(Halt::Exit(exit::for_signal(number))),
        }
    }
}
