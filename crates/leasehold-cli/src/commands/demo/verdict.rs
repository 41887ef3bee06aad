//! What the balances in the store say about the cases.

use super::cases::{Case, Protection};
use crate::exit;

/// How one case ended.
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

/// 1 if an update was lost in spite of the claim. The other cases are meant to lose one.
pub fn exit_code(verdicts: &[Verdict]) -> u8 {
    let protected = |verdict: &&Verdict| verdict.case.protection == Protection::ClaimFirst;
    let lost = verdicts.iter().filter(protected).any(Verdict::lost_an_update);
    if lost { exit::NEGATIVE } else { exit::SUCCESS }
}

#[cfg(test)]
mod tests {
    use super::super::cases::CASES;
    use super::*;

    fn exit_code_for(balances: [i64; 3]) -> u8 {
        let verdict = |(case, found)| Verdict { case, expected: 130, found };
        exit_code(&CASES.iter().zip(balances).map(verdict).collect::<Vec<_>>())
    }

    #[test]
    fn an_update_lost_after_claiming_first_exits_1() {
        assert_eq!(exit_code_for([110, 120, 120]), 1);
        assert_eq!(exit_code_for([130, 130, 110]), 1);
    }

    #[test]
    fn updates_lost_by_the_controls_exit_0() {
        assert_eq!(exit_code_for([110, 120, 130]), 0);
    }
}
