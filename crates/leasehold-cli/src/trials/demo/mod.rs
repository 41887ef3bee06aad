//! `leasehold demo`: stalls a real lock holder, and shows what each kind of protection is worth.

mod actor;
mod cases;
mod deposits;
mod halt;
mod payer;
mod payments;
mod report;
mod screen;
mod teller;
mod timeline;
mod verdict;

use std::cell::RefCell;

use futures_util::future::try_join_all;

use self::cases::{CASES, PAYMENT_CASES, PaymentCase};
use self::halt::{Halt, Result};
use self::teller::Teller;
pub use self::teller::WORKER_COMMAND;
use self::verdict::{Bill, Verdict};
use crate::settings::Settings;
use crate::trials::interrupts::Interrupts;
use crate::trials::scratch::Scratch;
use crate::trials::worker;
use crate::{exit, output};

pub async fn execute(settings: &Settings) -> leasehold::Result<u8> {
    let mut interrupts = Interrupts::listen()?;
    let scratch = Scratch::new(settings, "demo")?;
    tokio::select! {
        reached = scratch.reach() => reached?,
        code = interrupts.next() => return Ok(code),
    }
    // However this ends, its workers are dropped, and so killed, before the cleanup.
    let ending = tokio::select! {
        ending = play(&scratch) => ending,
        code = interrupts.next() => Ok(code),
    };
    tokio::select! {
        erased = scratch.erase() => erased.unwrap_or_else(output::say),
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
async fn play(scratch: &Scratch) -> Result<u8> {
    report::introduction(scratch)?;
    // Every case waits for a lease to run out, so the payments play while the deposits are shown.
    let payments = try_join_all(PAYMENT_CASES.iter().map(|case| record_payment(case, scratch)));
    let (verdicts, payments) = tokio::try_join!(show_deposits(scratch), payments)?;

    report::payments_introduction()?;
    let mut bills = Vec::new();
    for (number, (bill, timeline)) in (verdicts.len() + 1..).zip(payments) {
        report::heading(number, bill.case.title, bill.case.premise)?;
        timeline.iter().try_for_each(screen::print)?;
        report::bill(&bill)?;
        bills.push(bill);
    }
    report::summary(&verdicts, &bills)?;
    Ok(verdict::exit_code(&verdicts, &bills))
}

async fn show_deposits(scratch: &Scratch) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::new();
    for (number, case) in (1..).zip(&CASES) {
        report::heading(number, case.title, case.premise)?;
        let verdict = case.play(scratch).await?;
        report::result(&verdict)?;
        verdicts.push(verdict);
    }
    Ok(verdicts)
}

/// Plays `case`, and keeps the lines of its timeline for later.
async fn record_payment(
    case: &'static PaymentCase,
    scratch: &Scratch,
) -> Result<(Bill, Vec<String>)> {
    let lines = RefCell::new(Vec::new());
    let keep = |line| {
        lines.borrow_mut().push(line);
        Ok(())
    };
    let bill = case.play(scratch, &keep).await?;
    Ok((bill, lines.into_inner()))
}
