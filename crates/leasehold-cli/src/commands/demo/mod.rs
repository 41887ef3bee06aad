//! `leasehold demo`: stalls a real lock holder, and shows what each kind of protection is worth.

mod actor;
mod cases;
mod payer;
mod payments;
mod report;
mod stage;
mod teller;
mod timeline;
mod verdict;

use std::cell::RefCell;

use futures_util::future::{select_all, try_join_all};
use leasehold::{Error, ErrorKind};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::cases::CASES;
use self::payments::{PAYMENT_CASES, PaymentCase};
use self::stage::Stage;
use self::teller::Teller;
use self::verdict::{Bill, Verdict};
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
    let mut names = Vec::new();
    // However this ends, its workers are dropped, and so killed, before the cleanup.
    let ending = interrupts.cut_short(play(&stage, &mut names)).await;
    let cleanup = interrupts.cut_short(async { Ok(stage.prune(&names).await?) }).await;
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

/// Plays every case, noting the `names` that it touches, and gives the exit code.
async fn play(stage: &Stage, names: &mut Vec<&str>) -> Result<u8> {
    // A server that is out of reach ends the demo before there is anything to clean up.
    teller::reach(&stage.locks, &stage.store).await?;
    report::introduction(stage)?;
    names.extend(CASES.iter().map(|case| case.account));
    names.extend(PAYMENT_CASES.iter().map(|case| case.order));
    // Every case waits for a lease to run out, so the payments play while the deposits are shown.
    let payments = try_join_all(PAYMENT_CASES.iter().map(|case| record_payment(case, stage)));
    let (verdicts, payments) = tokio::try_join!(show_deposits(stage), payments)?;

    report::payments_introduction()?;
    let mut bills = Vec::new();
    for (number, (bill, timeline)) in (verdicts.len() + 1..).zip(payments) {
        report::heading(number, bill.case.title, bill.case.premise)?;
        timeline.iter().try_for_each(report::print)?;
        report::bill(&bill)?;
        bills.push(bill);
    }
    report::summary(&verdicts, &bills)?;
    Ok(verdict::exit_code(&verdicts, &bills))
}

async fn show_deposits(stage: &Stage) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::new();
    for (number, case) in (1..).zip(&CASES) {
        report::heading(number, case.title, case.premise)?;
        let verdict = case.play(stage).await?;
        report::result(&verdict)?;
        verdicts.push(verdict);
    }
    Ok(verdicts)
}

/// Plays `case`, and keeps the lines of its timeline for later.
async fn record_payment(case: &'static PaymentCase, stage: &Stage) -> Result<(Bill, Vec<String>)> {
    let lines = RefCell::new(Vec::new());
    let keep = |line| {
        lines.borrow_mut().push(line);
        Ok(())
    };
    let bill = case.play(stage, &keep).await?;
    Ok((bill, lines.into_inner()))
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
