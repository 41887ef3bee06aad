//! What runs in a worker process: the single steps of a deposit or a payment, each on request.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Fence, Fenced, Guard, Locks, Result, Store, Token, Unfenced};
use serde::{Deserialize, Serialize};

use super::payer::{Event, Payment, Receipt};
use crate::settings::Settings;
use crate::trials::attach::attach;
use crate::trials::scratch::reach;
use crate::trials::worker::Worker;

pub const WORKER_COMMAND: &str = "demo-worker";
pub const BALANCE: &str = "balance";
/// Short, since every case waits for a lease to run out. etcd grants at least 2 s.
const TTL: Duration = Duration::from_secs(1);

pub type TellerProcess = Worker<Request, Reply>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Takes the lock with a new guard.
    Acquire {
        name: String,
    },
    /// Claims the guard's fence at the store.
    Claim,
    /// Reads the balance under the guard's fence, or without one.
    Read {
        fenced: bool,
    },
    /// Writes the balance under the guard's fence, or under one that all workers share.
    Write {
        balance: i64,
        shared_fence: Option<String>,
    },
    Release,
    /// Begins a payment, which goes as far as its first event.
    Pay {
        order: String,
        journaled: bool,
    },
    /// Lets the payment go on to its next event, with the service's answer to the last.
    Proceed {
        answer: Option<Receipt>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Acquired {
        token: u64,
    },
    Claimed {
        token: u64,
    },
    Read {
        balance: i64,
    },
    Written,
    /// The store refused the fence.
    Refused {
        highest_seen: Option<u64>,
    },
    Released,
    /// There was nothing left to release.
    LeaseLost,
    Payment(Event),
}

pub struct Teller {
    locks: Locks,
    store: Arc<dyn Store>,
    guard: Option<Guard>,
    payment: Option<Payment>,
}

impl Teller {
    /// Connects now, so that the first lease is not spent on it.
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let (locks, store) = (settings.locks()?, settings.store()?);
        reach(&locks, &store).await?;
        Ok(Self { locks, store, guard: None, payment: None })
    }

    pub async fn answer(&mut self, request: Request) -> Result<Reply> {
        match self.perform(request).await {
            Err(error) if error.kind() == ErrorKind::Fenced => {
                Ok(Reply::Refused { highest_seen: error.token_to_beat().map(Token::get) })
            }
            answer => answer,
        }
    }

    async fn perform(&mut self, request: Request) -> Result<Reply> {
        match request {
            Request::Acquire { name } => {
                let guard = self.guard.insert(self.locks.lock(name).ttl(TTL).await?);
                Ok(Reply::Acquired { token: guard.token().get() })
            }
            Request::Claim => {
                let claimed = self.attach(self.fence()?).claim().await?;
                Ok(Reply::Claimed { token: claimed.token().get() })
            }
            Request::Read { fenced: true } => {
                let balance = parse_balance(self.attach(self.fence()?).get(BALANCE).await?)?;
                Ok(Reply::Read { balance })
            }
            Request::Read { fenced: false } => {
                let balance =
                    read_unfenced(&self.store, &self.fence()?, self.locks.timeout()).await?;
                Ok(Reply::Read { balance })
            }
            Request::Write { balance, shared_fence } => {
                let fence = shared_fence.map_or_else(|| self.fence(), |text| text.parse())?;
                self.attach(fence).put(BALANCE, balance.to_string()).await?;
                Ok(Reply::Written)
            }
            Request::Release => match self.guard()?.release().await {
                Err(error) if error.kind() == ErrorKind::LeaseLost => Ok(Reply::LeaseLost),
                released => released.map(|()| Reply::Released),
            },
            Request::Pay { order, journaled } => {
                let (locks, store) = (self.locks.clone(), Arc::clone(&self.store));
                self.payment = Some(Payment::begin(locks, store, order, journaled));
                self.proceed(None).await
            }
            Request::Proceed { answer } => self.proceed(answer).await,
        }
    }

    async fn proceed(&mut self, answer: Option<Receipt>) -> Result<Reply> {
        let no_payment = || Error::invalid("this worker has no payment: begin one first");
        self.payment.as_mut().ok_or_else(no_payment)?.proceed(answer).await.map(Reply::Payment)
    }

    fn attach(&self, fence: Fence) -> Fenced<Arc<dyn Store>> {
        attach(&self.locks, &self.store, fence)
    }

    fn guard(&self) -> Result<&Guard> {
        self.guard.as_ref().ok_or_else(|| Error::invalid("this worker has no lock: acquire first"))
    }

    fn fence(&self) -> Result<Fence> {
        Ok(self.guard()?.fence().clone())
    }
}

/// Reads the balance of the account that `fence` names, without presenting the fence.
pub async fn read_unfenced(
    store: &Arc<dyn Store>,
    fence: &Fence,
    timeout: Duration,
) -> Result<i64> {
    let account = Unfenced::new(Arc::clone(store), fence.namespace().clone(), fence.name().clone());
    parse_balance(account.with_timeout(timeout).get(BALANCE).await?)
}

fn parse_balance(stored: Option<Vec<u8>>) -> Result<i64> {
    let balance = stored.and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok());
    balance.ok_or_else(|| Error::unreadable("the demo's balance"))
}
