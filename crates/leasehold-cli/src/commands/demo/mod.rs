//! `leasehold demo`: stalls a real lock holder, and shows what each kind of protection is worth.

mod actor;
mod cases;
mod payer;
mod payments;
mod report;
mod teller;
mod timeline;
mod verdict;

use std::cell::RefCell;

use futures_util::future::try_join_all;
use leasehold::Error;

use self::cases::CASES;
use self::payments::{PAYMENT_CASES, PaymentCase};
use self::teller::Teller;
use self::verdict::{Bill, Verdict};
use crate::interrupts::Interrupts;
use crate::settings::Settings;
use crate::stage::Stage;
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
    let stage = Stage::new(settings, "demo")?;
    tokio::select! {
        reached = stage.reach() => reached?,
        code = interrupts.next() => return Ok(code),
    }
    // However this ends, its workers are dropped, and so killed, before the cleanup.
    let ending = tokio::select! {
        ending = play(&stage) => ending,
        code = interrupts.next() => Ok(code),
    };
    tokio::select! {
        erased = stage.erase() => erased.unwrap_or_else(output::say),
        _ = interrupts.next() => {}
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

/// Plays every case, and gives the exit code.
async fn play(stage: &Stage) -> Result<u8> {
    report::introduction(stage)?;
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
