//! The cases with deposits: how the account is protected, and in which order the two workers get to act.

use super::actor::Actor;
use super::report::print;
use super::teller::{BALANCE, look};
use super::timeline::{Lane, Timeline};
use super::verdict::Verdict;
use super::{Result, WORKER_COMMAND};
use crate::stage::Stage;

const OPENING_BALANCE: i64 = 100;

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
enum Resume {
    AfterBWrites,
    BeforeBWrites,
}

pub struct Case {
    pub title: &'static str,
    pub premise: &'static str,
    pub protection: Protection,
    /// The name of its lock.
    pub account: &'static str,
    resume: Resume,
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

impl Case {
    /// Opens the account, lets two new workers make a deposit each, and reads the result.
    pub async fn play(&'static self, stage: &Stage) -> Result<Verdict> {
        let (a, b) = tokio::try_join!(stage.spawn(WORKER_COMMAND), stage.spawn(WORKER_COMMAND))?;
        let opening =
            stage.locks.lock(self.account).wait(stage.patience()).claim(&stage.store).await?;
        opening.put(BALANCE, OPENING_BALANCE.to_string()).await?;
        opening.release().await?;

        let timeline = Timeline::begin(a.pid(), b.pid(), &print)?;
        let actor = |worker, lane, deposit| {
            Actor::new(worker, timeline.lane(lane), self, opening.fence(), deposit)
        };
        let (mut a, mut b) = (actor(a, Lane::A, 10), actor(b, Lane::B, 20));
        self.interleave(&mut a, &mut b, stage).await?;
        let expected = OPENING_BALANCE + a.dismiss().await? + b.dismiss().await?;
        let found = look(&stage.store, opening.fence(), stage.locks.timeout()).await?;
        Ok(Verdict { case: self, expected, found })
    }

    async fn interleave(&self, a: &mut Actor<'_>, b: &mut Actor<'_>, stage: &Stage) -> Result<()> {
        a.lock_and_read().await?;
        a.stop(stage).await?;
        b.announce_wait()?;
        b.lock_and_read().await?;
        if self.resume == Resume::AfterBWrites {
            b.write_and_release().await?;
        }
        a.resume()?;
        a.write_and_release().await?;
        if self.resume == Resume::BeforeBWrites {
            b.write_and_release().await?;
        }
        a.start_over_if_refused().await?;
        b.start_over_if_refused().await
    }
}
