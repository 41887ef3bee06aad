//! Keeps every write, to see what it held or to deliver it again.

use leasehold::Result;
use leasehold::adapter::{Written, async_trait};
use leasehold_conformance::fault::{Call, Hook, Plan, Reply};
use parking_lot::Mutex;

/// Notes each write, and leaves its fate to a plan.
#[derive(Debug)]
pub struct WriteLog {
    plan: Plan,
    writes: Mutex<Vec<Call>>,
}

impl WriteLog {
    pub fn new(plan: Plan) -> Self {
        Self { plan, writes: Mutex::default() }
    }

    /// Delivers a late copy of every write so far, whatever became of the original.
    pub async fn replay(&self) -> Vec<Written> {
        let (writes, mut outcomes) = (self.writes.lock().clone(), Vec::new());
        for write in writes {
            let reply = write.send().await.unwrap();
            let in_lane = reply.get::<Option<Written>>().and_then(Option::as_ref);
            outcomes.push(in_lane.or(reply.get()).unwrap().clone());
        }
        outcomes
    }

    /// The keys that each write so far has changed.
    pub fn commits(&self) -> Vec<Vec<String>> {
        let keys = |call: &Call| {
            call.write().unwrap().batch.changes().map(|(key, _)| key.into()).collect()
        };
        self.writes.lock().iter().map(keys).collect()
    }
}

#[async_trait]
impl Hook for WriteLog {
    async fn send(&self, call: Call) -> Result<Reply> {
        if call.write().is_some() {
            self.writes.lock().push(call.clone());
        }
        self.plan.send(call).await
    }
}
