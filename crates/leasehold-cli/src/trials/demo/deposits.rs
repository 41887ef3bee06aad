//! Plays a case with deposits: two workers add to one account, and one of them stalls.

use super::actor::Actor;
use super::cases::{Case, Resume};
use super::halt::Result;
use super::screen::print;
use super::teller::{BALANCE, WORKER_COMMAND, read_unfenced};
use super::timeline::{Lane, Timeline};
use super::verdict::Verdict;
use crate::trials::scratch::Scratch;

const OPENING_BALANCE: i64 = 100;

impl Case {
    /// Opens the account, lets two new workers make a deposit each, and reads the result.
    pub async fn play(&'static self, scratch: &Scratch) -> Result<Verdict> {
        let (a, b) =
            tokio::try_join!(scratch.spawn(WORKER_COMMAND), scratch.spawn(WORKER_COMMAND))?;
        let opening = scratch
            .locks
            .lock(self.account)
            .wait(scratch.action_timeout())
            .claim(&scratch.store)
            .await?;
        opening.put(BALANCE, OPENING_BALANCE.to_string()).await?;
        opening.release().await?;

        let timeline = Timeline::begin(a.pid(), b.pid(), &print)?;
        let actor = |worker, lane, deposit| {
            Actor::new(worker, timeline.lane(lane), self, opening.fence(), deposit)
        };
        let (mut a, mut b) = (actor(a, Lane::A, 10), actor(b, Lane::B, 20));
        self.interleave(&mut a, &mut b, scratch).await?;
        let expected = OPENING_BALANCE + a.dismiss().await? + b.dismiss().await?;
        let found = read_unfenced(&scratch.store, opening.fence(), scratch.locks.timeout()).await?;
        Ok(Verdict { case: self, expected, found })
    }

    async fn interleave(
        &self,
        a: &mut Actor<'_>,
        b: &mut Actor<'_>,
        scratch: &Scratch,
    ) -> Result<()> {
        a.lock_and_read().await?;
        a.stop(scratch).await?;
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
