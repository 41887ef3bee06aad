//! A ticket as a member of a semaphore. `permits.lua` has the server's side.

use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::{Member, Turn, async_trait};

use super::{RedisTicket, State};
use crate::backend::ops::{Op, Reply};

#[derive(Default)]
pub(super) struct Membership {
    /// What the reply to its acquire has told, until that is asked for.
    unread: Option<Turn>,
    /// It has been told that all ahead have its label, so a call is enough for its turn.
    has_waited: bool,
    /// The one that it has taken, or else was last told of.
    slot: Option<u32>,
}

impl State {
    fn membership(&mut self) -> &mut Membership {
        self.membership.get_or_insert_default()
    }

    fn take_call(&mut self, token: u64) -> Option<Option<u32>> {
        let (called, slot) = self.waiter.as_ref()?.mailbox.news.lock().call.take()?;
        (called == token).then_some(slot)
    }
}

impl RedisTicket {
    pub(super) fn joined(&self, turn: Turn) {
        let mut state = self.state.lock();
        state.waiter.as_ref().inspect(|waiter| waiter.alert_those_behind());
        state.membership().unread = Some(turn);
        self.note(&mut state, turn);
    }

    pub(super) fn slot_to_pass_on(&self) -> Option<u32> {
        let mut state = self.state.lock();
        state.membership.as_ref()?.slot.or_else(|| state.take_call(self.token())?)
    }

    fn note(&self, state: &mut State, turn: Turn) {
        match turn {
            Turn::Wait { .. } => return state.membership().has_waited = true,
            Turn::Come(slot) => state.membership().slot = slot,
            _ => {}
        }
        if let Some(waiter) = &mut state.waiter {
            waiter.leave_line();
        }
    }

    /// What it has been told unasked.
    fn known_turn(&self) -> Option<Turn> {
        let mut state = self.state.lock();
        let unread = state.membership().unread.take();
        let call = state.membership().has_waited.then(|| state.take_call(self.token()));
        call.flatten().map(Turn::Come).inspect(|turn| self.note(&mut state, *turn)).or(unread)
    }

    async fn ask_turn(&self, timeout: Duration) -> Result<Turn> {
        self.expect_messages();
        let Reply::Member { turn, .. } = self.apply(Op::Turn, timeout).await? else {
            return Ok(Turn::Unknown);
        };
        if let Some(called) = self.known_turn() {
            return Ok(called);
        }
        let mut state = self.state.lock();
        if let (Turn::Come(_), Some(waiter)) = (turn, &state.waiter) {
            waiter.alert_those_behind();
        }
        self.note(&mut state, turn);
        Ok(turn)
    }
}

#[async_trait]
impl Member for RedisTicket {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        let turn = match self.known_turn() {
            Some(turn) => turn,
            None => self.ask_turn(timeout).await?,
        };
        Ok(match turn {
            Turn::Wait { .. } if !self.must_poll() => Turn::Wait { recheck: None },
            turn => turn,
        })
    }

    async fn called(&self) {
        self.await_news().await;
    }

    fn took(&self, slot: u32) {
        let mut state = self.state.lock();
        state.membership().slot = Some(slot);
        state.waiter = None;
    }
}
