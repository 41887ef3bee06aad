//! The cases that the demo plays: how the data is protected, and in which order the workers act.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// All workers write under one fence, so the store cannot tell them apart.
    LockAlone,
    /// Workers read unfenced and claim when they write, so the store knows only written tokens.
    RefuseLowerTokens,
    ClaimFirst,
}

/// When the stopped worker A is resumed. Worker B has taken over and read by then.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    AfterBWrites,
    BeforeBWrites,
}

pub struct Case {
    pub title: &'static str,
    pub premise: &'static str,
    pub protection: Protection,
    /// The name of its lock.
    pub account: &'static str,
    pub resume: Resume,
}

pub static CASES: [Case; 3] = [
    Case {
        title: "A lock alone",
        premise: "The store takes any write. A wakes up after B has written.",
        protection: Protection::LockAlone,
        account: "account/1",
        resume: Resume::AfterBWrites,
    },
    Case {
        title: "Refuse lower tokens",
        premise: "The store refuses a token below the highest one written. A wakes up sooner.",
        protection: Protection::RefuseLowerTokens,
        account: "account/2",
        resume: Resume::BeforeBWrites,
    },
    Case {
        title: "Claim first",
        premise: "As leasehold does it: each holder claims at the store before it reads.",
        protection: Protection::ClaimFirst,
        account: "account/3",
        resume: Resume::BeforeBWrites,
    },
];

pub struct PaymentCase {
    pub title: &'static str,
    pub premise: &'static str,
    pub journaled: bool,
    /// The name of its lock.
    pub order: &'static str,
}

pub static PAYMENT_CASES: [PaymentCase; 2] = [
    PaymentCase {
        title: "Fencing alone",
        premise: "Each holder claims, and charges if the store has no receipt.",
        journaled: false,
        order: "order/1",
    },
    PaymentCase {
        title: "A journaled step",
        premise: "The intent is recorded first. Whoever finds it unsettled asks the service.",
        journaled: true,
        order: "order/2",
    },
];
