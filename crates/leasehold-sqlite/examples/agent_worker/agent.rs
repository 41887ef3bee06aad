//! A travel agent's conversation. Any worker can call [`converse`] at any point of it.

use std::time::Duration;

use leasehold::{Backoff, ErrorKind, IdempotencyKey, Result, StepError, Store, Task};
use serde::{Deserialize, Serialize};

const BACKOFF: Backoff = Backoff::new(5);
const CALL_LIMIT: Duration = Duration::from_secs(60);
const APPROVAL_LIMIT: Duration = Duration::from_secs(3 * 24 * 60 * 60);
/// The airline forgets a key after a day. An hour of that is left for clocks that differ.
const AIRLINE_KEEPS_KEYS: Duration = Duration::from_secs(23 * 60 * 60);

/// The model and the airline.
pub trait Tools: Sync {
    fn call(
        &self,
        tool: &str,
        input: &str,
        key: IdempotencyKey,
    ) -> impl Future<Output = Result<String, StepError>> + Send;
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub user: String,
    pub agent: String,
}

pub async fn converse(task: Task<impl Store>, tools: impl Tools) -> Result<()> {
    let mut turns: Vec<Turn> = task.state()?.unwrap_or_default();
    loop {
        let n = turns.len();
        // The user may take days, and no worker or lease waits for that.
        let user: String = task.receive(format!("turn/{n}"), "turn").suspend().await?;
        if user == "Bye" {
            return task.finish(&turns).await;
        }
        // Asking the model twice does no harm, so after an unknown outcome it just runs again.
        let model =
            task.step(format!("model/{n}"), &user).rerun().retry(BACKOFF).timeout(CALL_LIMIT);
        let mut agent: String = model.run(|key| tools.call("model", &user, key)).await?;
        if let Some(flight) = agent.strip_prefix("book ") {
            agent = book(&task, &tools, n, flight).await?;
        }
        turns.push(Turn { user, agent });
        task.checkpoint(&turns).await?;
    }
}

async fn book(
    task: &Task<impl Store>,
    tools: &impl Tools,
    n: usize,
    flight: &str,
) -> Result<String> {
    // Each question has its own topic, so that a late answer cannot approve the next one.
    let approval = task.receive(format!("approve/{n}"), format!("approval/{n}"));
    let is_approved = match approval.timeout(APPROVAL_LIMIT).suspend().await {
        Err(error) if error.kind() == ErrorKind::TimedOut => false,
        answer => answer?,
    };
    if !is_approved {
        return Ok("not booked".to_owned());
    }
    // Sending it again is safe for as long as the airline remembers the key.
    let booking = task.step(format!("book/{n}"), flight).rerun_within(AIRLINE_KEEPS_KEYS);
    booking.retry(BACKOFF).timeout(CALL_LIMIT).run(|key| tools.call("airline", flight, key)).await
}
