//! The text around the timelines.

use super::cases::Case;
use super::halt::Result;
use super::screen::{BAD, BOLD, DIM, GOOD, print};
use super::verdict::{Bill, Verdict, claim_held, journal_held};
use crate::output;
use crate::trials::scratch::Scratch;

pub fn introduction(scratch: &Scratch) -> Result<()> {
    print("Two processes each make a deposit into one account, under one lock.")?;
    print("Worker A stalls until its lease has run out, and then carries on.\n")?;
    print(format!("  backend    {}", scratch.backend_shown))?;
    print(format!("  store      {}", scratch.store_shown))?;
    print(format!("  namespace  {}", output::escape(scratch.locks.namespace().as_str())))
}

pub fn heading(number: usize, title: &str, premise: &str) -> Result<()> {
    print(format!("\n{BOLD}{number}. {title}{BOLD:#}\n   {premise}\n"))
}

pub fn result(verdict: &Verdict) -> Result<()> {
    let Verdict { expected, found, .. } = verdict;
    print(format!("\n   The store holds {found} and should hold {expected}: {}.", ruling(verdict)))
}

pub fn payments_introduction() -> Result<()> {
    print("\nMeanwhile, two more processes paid for one order, and A stalled after its call.")?;
    print("The demo is the payment service. It charges for every request that it gets.")
}

pub fn bill(bill: &Bill) -> Result<()> {
    let charges = bill.charges;
    print(format!("\n   The service counts {charges} and should count 1: {}.", bill_ruling(bill)))?;
    if bill.case.journaled && bill.charges == 1 {
        print("   Once, because the intent made B ask, and A's call had arrived. Had A stalled")?;
        print("   just before its call, only a service that honours the key would charge once.")?;
    }
    Ok(())
}

pub fn summary(verdicts: &[Verdict], bills: &[Bill]) -> Result<()> {
    print(format!("\n{BOLD}{:24}{BOLD:#}{DIM}expected  found{DIM:#}", "Summary"))?;
    for (number, verdict) in (1..).zip(verdicts) {
        let Verdict { case: Case { title, .. }, expected, found } = verdict;
        print(format!("{number}. {title:21}{expected:>8}{found:>7}  {}", ruling(verdict)))?;
    }
    for (number, bill) in (verdicts.len() + 1..).zip(bills) {
        let (title, charges) = (bill.case.title, bill.charges);
        print(format!("{number}. {title:21}{:>8}{charges:>7}  {}", 1, bill_ruling(bill)))?;
    }
    print(if claim_held(verdicts) {
        "\nA lease cannot stop a stalled holder. A claim at the store does."
    } else {
        "\nAn update was lost in spite of the claim: do not rely on this store."
    })?;
    print(if journal_held(bills) {
        "A fence cannot stop a second payment. A journal tells the next holder to check."
    } else {
        "The journaled step did not charge exactly once: do not rely on this store."
    })
}

fn bill_ruling(bill: &Bill) -> String {
    match bill.charges {
        1 => format!("{GOOD}charged once{GOOD:#}"),
        2 => format!("{BAD}charged TWICE{BAD:#}"),
        charges => format!("{BAD}charged {charges} times{BAD:#}"),
    }
}

fn ruling(verdict: &Verdict) -> String {
    if verdict.lost_an_update() {
        format!("{BAD}an update was LOST{BAD:#}")
    } else {
        format!("{GOOD}no update was lost{GOOD:#}")
    }
}
