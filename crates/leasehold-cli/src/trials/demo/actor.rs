//! Takes one worker through its deposit, and puts each of its replies on the timeline.

use leasehold::{Error, ErrorKind, Fence};

use super::cases::{Case, Protection};
use super::halt::Result;
use super::teller::{Reply, Request, TellerProcess};
use super::timeline::LaneWriter;
use crate::trials::scratch::Scratch;

pub struct Actor<'a> {
    worker: TellerProcess,
    lane: LaneWriter<'a>,
    case: &'a Case,
    /// The fence under which the account was opened. It passes until somebody claims.
    opening_fence: &'a Fence,
    deposit: i64,
    balance_read: i64,
    acknowledged: bool,
}

impl<'a> Actor<'a> {
    pub fn new(
        worker: TellerProcess,
        lane: LaneWriter<'a>,
        case: &'a Case,
        opening_fence: &'a Fence,
        deposit: i64,
    ) -> Self {
        Self { worker, lane, case, opening_fence, deposit, balance_read: 0, acknowledged: false }
    }

    pub async fn lock_and_read(&mut self) -> Result<()> {
        self.step(Request::Acquire { name: self.case.account.to_owned() }).await?;
        let fenced = self.case.protection == Protection::ClaimFirst;
        if fenced {
            self.step(Request::Claim).await?;
        }
        let Reply::Read { balance } = self.step(Request::Read { fenced }).await? else {
            let message = "the store refused the lock's new holder";
            return Err(Error::new(ErrorKind::Fenced, message).into());
        };
        self.balance_read = balance;
        Ok(())
    }

    pub async fn write_and_release(&mut self) -> Result<()> {
        let reply = self.write().await?;
        self.lane.write(self.balance_read, self.deposit, &reply)?;
        self.acknowledged = matches!(reply, Reply::Written);
        self.step(Request::Release).await.map(drop)
    }

    async fn write(&mut self) -> Result<Reply> {
        let mut shared_fence = None;
        match self.case.protection {
            Protection::LockAlone => shared_fence = Some(self.opening_fence.to_string()),
            // If the store refuses this claim, it refuses the write too.
            Protection::RefuseLowerTokens => _ = self.worker.ask(&Request::Claim).await?,
            Protection::ClaimFirst => {}
        }
        let balance = self.balance_read.saturating_add(self.deposit);
        Ok(self.worker.ask(&Request::Write { balance, shared_fence }).await?)
    }

    pub async fn start_over_if_refused(&mut self) -> Result<()> {
        if self.acknowledged {
            return Ok(());
        }
        self.lane.note("starts over with a new guard")?;
        self.lock_and_read().await?;
        self.write_and_release().await
    }

    pub fn announce_wait(&self) -> Result<()> {
        self.lane.note("asks for the lock")
    }

    pub async fn stop(&mut self, scratch: &Scratch) -> Result<()> {
        scratch.stop(&mut self.worker).await?;
        self.lane.stopped()
    }

    pub fn resume(&self) -> Result<()> {
        self.worker.resume()?;
        self.lane.resumed()
    }

    /// Ends the worker, and gives the amount that the store acknowledged to it.
    pub async fn dismiss(mut self) -> Result<i64> {
        self.worker.kill().await?;
        Ok(if self.acknowledged { self.deposit } else { 0 })
    }

    async fn step(&mut self, request: Request) -> Result<Reply> {
        let reply = self.worker.ask(&request).await?;
        self.lane.reply(&reply)?;
        Ok(reply)
    }
}
