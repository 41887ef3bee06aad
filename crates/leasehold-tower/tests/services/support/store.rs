//! A store, and points in handlers, at which a test can stop one request.

use std::collections::HashMap;

use leasehold::adapter::async_trait;
use leasehold::{Error, ErrorKind, MemoryStore, Result};
use leasehold_conformance::fault::{Call, Faulty, Hook, Pause, Reply};
use parking_lot::Mutex;

use super::soon;

pub type TestStore = Faulty<MemoryStore, Controls>;

pub const ADDRESS: &str = "db.invalid:5432";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    BeforeClaim,
    AfterClaim,
    AfterRead,
    AfterCheck,
    BeforeCommit,
}

pub struct Stop(Pause);

impl Stop {
    pub async fn reached(&self) {
        soon(self.0.reached()).await;
    }

    pub fn resume(self) {
        self.0.resume();
    }
}

#[derive(Debug, Default)]
pub struct Controls {
    stops: Mutex<HashMap<Point, Pause>>,
    failure: Mutex<Option<ErrorKind>>,
    writes: Mutex<usize>,
}

impl Controls {
    /// Stops the next request that comes to `point`.
    pub fn stop_at(&self, point: Point) -> Stop {
        let pause = Pause::new();
        self.stops.lock().insert(point, pause.clone());
        Stop(pause)
    }

    pub async fn pass(&self, point: Point) {
        let Some(pause) = self.stops.lock().remove(&point) else { return };
        pause.pass().await;
    }

    /// Fails every request with a message that tells [`ADDRESS`].
    pub fn fail_with(&self, kind: ErrorKind) {
        *self.failure.lock() = Some(kind);
    }

    pub fn writes_sent(&self) -> usize {
        *self.writes.lock()
    }
}

#[async_trait]
impl Hook for Controls {
    async fn send(&self, call: Call) -> Result<Reply> {
        if call.method() == "claim" {
            self.pass(Point::BeforeClaim).await;
        } else if call.write().is_some() {
            *self.writes.lock() += 1;
            self.pass(Point::BeforeCommit).await;
        }
        if let Some(kind) = *self.failure.lock() {
            return Err(Error::new(kind, ADDRESS));
        }
        let reply = call.send().await?;
        match call.method() {
            "claim" => self.pass(Point::AfterClaim).await,
            "head" => self.pass(Point::AfterCheck).await,
            _ => {}
        }
        Ok(reply)
    }
}
