//! What runs in a worker process: the three steps of an update, each on request.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Fenced, Guard, Locks, Result, Store};
use serde::{Deserialize, Serialize};

use super::lineage::UpdateId;
use super::one_call::OneCall;
use crate::settings::Settings;
use crate::trials::attach::attach;
use crate::trials::worker::Worker;

pub const WORKER_COMMAND: &str = "verify-worker";
/// Each lock's one key. It holds the id of the last update.
pub const KEY: &str = "last-update";
/// Long enough to join the queue, and short enough to move on from a frozen holder's lock.
const WAIT: Duration = Duration::from_millis(25);

pub type UpdaterProcess = Worker<Request, Reply>;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Takes the lock, claims and reads: under the guard's fence, or one that all workers share.
    Read {
        name: String,
        ttl: Duration,
        shared_fence: Option<String>,
    },
    /// The same through `update`, which also releases after its write.
    BeginUpdate {
        name: String,
        ttl: Duration,
    },
    Write(UpdateId),
    Release,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Read {
        /// `update` does not tell it.
        token: Option<u64>,
        found: Option<UpdateId>,
    },
    Done,
    Busy,
    /// The store refused the fence.
    Refused,
    /// `update` has noticed by itself that its lease is over. Nothing was written.
    LeaseLost,
    /// A server was out of reach. A write may have been applied all the same.
    Failed(String),
}

pub struct Updater {
    locks: Locks,
    store: Arc<dyn Store>,
    held: Option<(Guard, Fenced<Arc<dyn Store>>)>,
    one_call: Option<OneCall>,
}

impl Updater {
    /// Sends nothing, so a worker can be replaced during an outage.
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { locks: settings.locks()?, store: settings.store()?, held: None, one_call: None })
    }

    pub async fn answer(&mut self, request: Request) -> Result<Reply> {
        let performed = match request {
            Request::Read { name, ttl, shared_fence } => self.read(name, ttl, shared_fence).await,
            Request::BeginUpdate { name, ttl } => self.begin_update(name, ttl).await,
            Request::Write(update) => self.write(update).await,
            Request::Release => self.release().await,
        };
        performed.or_else(|error| match error.kind() {
            ErrorKind::Busy => Ok(Reply::Busy),
            ErrorKind::Fenced => Ok(Reply::Refused),
            ErrorKind::LeaseLost => Ok(Reply::LeaseLost),
            _ if is_lasting(&error) => Err(error),
            _ => Ok(Reply::Failed(error.to_string())),
        })
    }

    async fn read(&mut self, name: String, ttl: Duration, shared: Option<String>) -> Result<Reply> {
        let guard = self.locks.lock(name).ttl(ttl).wait(WAIT).await?;
        let fence = shared.map_or_else(|| Ok(guard.fence().clone()), |text| text.parse())?;
        let data = attach(&self.locks, &self.store, fence);
        let data = match data.claim().await {
            Err(refusal) if refusal.kind() == ErrorKind::Fenced => {
                return guard.give_way(refusal).await.map(|()| Reply::Refused);
            }
            claimed => claimed?,
        };
        let (token, found) = (Some(guard.token().get()), parse(data.get(KEY).await?)?);
        self.held = Some((guard, data));
        Ok(Reply::Read { token, found })
    }

    async fn begin_update(&mut self, name: String, ttl: Duration) -> Result<Reply> {
        let lock = self.locks.lock(name).ttl(ttl).wait(WAIT);
        let (one_call, old) = OneCall::begin(lock, Arc::clone(&self.store), KEY).await?;
        self.one_call = Some(one_call);
        Ok(Reply::Read { token: None, found: parse(old)? })
    }

    async fn write(&mut self, update: UpdateId) -> Result<Reply> {
        if let Some(one_call) = self.one_call.take() {
            return one_call.finish(update.to_string().into()).await.map(|()| Reply::Done);
        }
        let no_lock = || Error::invalid("this worker has no lock: read first");
        let (_, data) = self.held.as_ref().ok_or_else(no_lock)?;
        data.put(KEY, update.to_string()).await.map(|_| Reply::Done)
    }

    async fn release(&mut self) -> Result<Reply> {
        let Some((guard, _)) = self.held.take() else { return Ok(Reply::Done) };
        match guard.release().await {
            Err(error) if error.kind() != ErrorKind::LeaseLost => Err(error),
            _ => Ok(Reply::Done),
        }
    }
}

/// Whether `error` needs a person, rather than another try.
pub fn is_lasting(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Denied | ErrorKind::Invalid | ErrorKind::Incompatible)
}

pub fn parse(stored: Option<Vec<u8>>) -> Result<Option<UpdateId>> {
    let id = |bytes| String::from_utf8(bytes).ok()?.parse().ok();
    stored.map(|bytes| id(bytes).ok_or_else(|| Error::unreadable("an update's id"))).transpose()
}
