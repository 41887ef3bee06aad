//! What the balances in the store, and the charges at the service, say about the cases.

use super::cases::{Case, PaymentCase, Protection};
use crate::exit;

/// How one case with deposits ended.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub case: &'static Case,
    /// The opening balance plus every deposit that the store acknowledged.
    pub expected: i64,
    /// What the store holds.
    pub found: i64,
}

impl Verdict {
    pub fn lost_an_update(&self) -> bool {
        self.found != self.expected
    }
}

/// How one case with a payment ended.
pub struct Bill {
    pub case: &'static PaymentCase,
    /// How many the service received for the one order.
    pub charges: usize,
}

/// The cases without a claim are meant to lose an update.
pub fn claim_held(verdicts: &[Verdict]) -> bool {
    let protected = |verdict: &&Verdict| verdict.case.protection == Protection::ClaimFirst;
    !verdicts.iter().filter(protected).any(Verdict::lost_an_update)
}

/// The case without a journal is meant to charge twice.
pub fn journal_held(bills: &[Bill]) -> bool {
    bills.iter().filter(|bill| bill.case.journaled).all(|bill| bill.charges == 1)
}

pub fn exit_code(verdicts: &[Verdict], bills: &[Bill]) -> u8 {
    if claim_held(verdicts) && journal_held(bills) { exit::SUCCESS } else { exit::NEGATIVE }
}

#[cfg(test)]
mod tests {
    use super::super::cases::{CASES, PAYMENT_CASES};
    use super::*;

    fn exit_code_for(balances: [i64; 3], charges: [usize; 2]) -> u8 {
        let verdict = |(case, found)| Verdict { case, expected: 130, found };
        let bill = |(case, charges)| Bill { case, charges };
        let verdicts: Vec<_> = CASES.iter().zip(balances).map(verdict).collect();
        exit_code(&verdicts, &PAYMENT_CASES.iter().zip(charges).map(bill).collect::<Vec<_>>())
    }

    #[test]
    fn an_update_lost_after_claiming_first_exits_1() {
        assert_eq!(exit_code_for([110, 120, 120], [2, 1]), 1);
        assert_eq!(exit_code_for([130, 130, 110], [2, 1]), 1);
    }

    #[test]
    fn a_journaled_step_that_does_not_charge_once_exits_1() {
        assert_eq!(exit_code_for([110, 120, 130], [2, 2]), 1);
        assert_eq!(exit_code_for([110, 120, 130], [2, 0]), 1);
    }

    #[test]
    fn harm_done_by_the_controls_exits_0() {
        assert_eq!(exit_code_for([110, 120, 130], [2, 1]), 0);
    }
}
