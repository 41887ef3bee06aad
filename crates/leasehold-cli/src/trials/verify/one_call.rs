//! An `update` that stops between its read and its write, so that the parent can inflict faults there.

use std::sync::Arc;

use leasehold::{Acquire, Error, Result, Store};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::trials::worker::broken;

pub struct OneCall {
    new: oneshot::Sender<Vec<u8>>,
    update: JoinHandle<Result<Vec<u8>>>,
}

impl OneCall {
    /// Also gives what it has read.
    pub async fn begin(
        lock: Acquire,
        store: Arc<dyn Store>,
        key: &'static str,
    ) -> Result<(Self, Option<Vec<u8>>)> {
        let ((tell_old, old), (new, await_new)) = (oneshot::channel(), oneshot::channel());
        let change = async move |old: Option<Vec<u8>>| {
            let _ = tell_old.send(old);
            await_new.await.map_err(|_| Error::invalid("the update was given up"))
        };
        let update = tokio::spawn(async move { lock.update(&store, key, change).await });
        match old.await {
            Ok(old) => Ok((Self { new, update }, old)),
            Err(_) => outcome(update).await.and(Err(broken("an update has read nothing"))),
        }
    }

    pub async fn finish(self, new: Vec<u8>) -> Result<()> {
        let _ = self.new.send(new);
        outcome(self.update).await
    }
}

async fn outcome(update: JoinHandle<Result<Vec<u8>>>) -> Result<()> {
    update.await.map_err(|error| broken(format!("an update has ended early: {error}")))?.map(drop)
}
