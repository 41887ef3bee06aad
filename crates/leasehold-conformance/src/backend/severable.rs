//! A client that can be cut off. To the backend, that is the same as its death.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{Backend, Locks};

use super::{Setup, builder};
use crate::fault::{Fault, Faulty, Op, Plan};

pub(crate) struct Line(Plan);

impl Line {
    /// From now on nothing is acquired, renewed or released.
    pub(crate) fn cut(&self) {
        for op in [Op::Acquire, Op::Wake, Op::Renew, Op::Release] {
            self.0.always(op, Fault::Refuse);
        }
    }

    pub(crate) fn mend(&self) {
        self.0.heal();
    }
}

impl Setup {
    /// No other client may use `ttl`, since those of one TTL may share a lease.
    pub(crate) fn severable(&self, ttl: Duration) -> (Locks, Line) {
        let plan = Plan::new();
        let backend: Arc<dyn Backend> =
            Arc::new(Faulty::new(Arc::clone(&self.backend), plan.clone()));
        (builder(&backend, &self.keyspace).ttl(ttl).build().unwrap(), Line(plan))
    }
}
