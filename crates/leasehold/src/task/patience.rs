//! The pauses between the looks of someone who waits for one task.

use std::time::Duration;

use tokio::time::Instant;

use crate::contract::news::{Interest, Listener};
use crate::contract::store::Store;

/// With push, a look only finds what was not announced, such as an end that 0.1.0 has written.
const POLL_WITH_PUSH: Duration = Duration::from_secs(2);
const POLL_WITHOUT_PUSH: Duration = Duration::from_millis(200);

pub(super) struct Patience {
    /// From the first pause on, so that a wait which is over at once opens no connection.
    listener: Option<Listener>,
    deadline: Option<Instant>,
}

impl Patience {
    pub(super) fn new(timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { listener: None, deadline }
    }

    pub(super) fn is_over(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Waits until the next look is due.
    pub(super) async fn pause(&mut self, store: &impl Store, interest: Interest<'_>) {
        // The first pause is none, since there may have been news before the listener.
        let Some(listener) = &mut self.listener else {
            self.listener = Some(store.listen(interest));
            return;
        };
        let poll = if listener.is_live() { POLL_WITH_PUSH } else { POLL_WITHOUT_PUSH };
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        listener.hears_within(left.map_or(poll, |left| left.min(poll))).await;
    }
}
