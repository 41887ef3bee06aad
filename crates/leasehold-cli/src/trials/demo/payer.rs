//! What runs in a worker process: paying for an order. The demo process plays the payment service,
//! so a call to that service travels as an [`Event`], and the worker waits for the answer.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{
    Error, ErrorKind, Fenced, IdempotencyKey, Locks, Result, Resume, Store, Task, Tasks, Token,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::trials::attach::attach;

const PRICE: u64 = 50;
const RECEIPT: &str = "receipt";
/// The least that etcd grants.
const TTL: Duration = Duration::from_secs(2);

pub type Receipt = usize;

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Claimed {
        token: u64,
    },
    FoundUnpaid,
    RecordedIntent,
    FoundIntent,
    /// A call to the service, which gives a receipt.
    Charge {
        amount: u64,
        key: Option<String>,
    },
    /// A call to the service, which gives the receipt for this key if it has one.
    Ask {
        key: String,
    },
    Recording {
        receipt: Receipt,
    },
    Recorded,
    Refused {
        highest_seen: Option<u64>,
    },
    Done,
}

type Report = (Result<Event>, oneshot::Sender<Option<Receipt>>);

/// A payment under way, which goes on one event at a time.
pub struct Payment {
    reports: mpsc::Receiver<Report>,
    waiting: Option<oneshot::Sender<Option<Receipt>>>,
}

impl Payment {
    pub fn begin(locks: Locks, store: Arc<dyn Store>, order: String, journaled: bool) -> Self {
        let (sender, reports) = mpsc::channel(1);
        let payer = Payer { locks, store, order, reports: sender };
        tokio::spawn(async move {
            let paid = if journaled { payer.pay_in_step().await } else { payer.pay_fenced().await };
            let last = match paid {
                Err(error) if error.kind() == ErrorKind::Fenced => {
                    Ok(Event::Refused { highest_seen: error.token_to_beat().map(Token::get) })
                }
                paid => paid.map(|()| Event::Done),
            };
            let _ = payer.reports.send((last, oneshot::channel().0)).await;
        });
        Self { reports, waiting: None }
    }

    /// Answers the last event, and gives the next.
    pub async fn proceed(&mut self, answer: Option<Receipt>) -> Result<Event> {
        if let Some(waiting) = self.waiting.take() {
            let _ = waiting.send(answer);
        }
        let (event, waiting) = self.reports.recv().await.ok_or_else(ended)?;
        self.waiting = Some(waiting);
        event
    }
}

struct Payer {
    locks: Locks,
    store: Arc<dyn Store>,
    order: String,
    reports: mpsc::Sender<Report>,
}

impl Payer {
    async fn pay_fenced(&self) -> Result<()> {
        let held = self.locks.lock(&self.order).ttl(TTL).claim(&self.store).await?;
        let order = self.announce(&held).await?;
        if order.get(RECEIPT).await?.is_none() {
            self.tell(Event::FoundUnpaid).await?;
            let receipt = self.charge(None).await?;
            order.put(RECEIPT, receipt.to_string()).await?;
            self.tell(Event::Recorded).await?;
        }
        let _ = held.release().await;
        Ok(())
    }

    async fn pay_in_step(&self) -> Result<()> {
        let tasks = Tasks::new(self.locks.clone(), Arc::clone(&self.store));
        let lock = self.locks.lock(&self.order).ttl(TTL);
        let Resume::Running(held) = tasks.resume_with(lock).await? else { return Ok(()) };
        let task = Task::attach(self.announce(held.data()).await?).await?;
        let charge = |key: IdempotencyKey| async move {
            self.tell(Event::RecordedIntent).await?;
            self.charge(Some(key.to_string())).await
        };
        let ask = |key: IdempotencyKey| async move {
            self.tell(Event::FoundIntent).await?;
            match self.tell(Event::Ask { key: key.to_string() }).await? {
                Some(receipt) => self.about_to_record(receipt).await.map(Some),
                None => Ok(None),
            }
        };
        let receipt = task.step("charge", &PRICE).run_or_ask(charge, ask).await?;
        self.tell(Event::Recorded).await?;
        task.finish(&receipt).await?;
        let _ = held.data().release().await;
        Ok(())
    }

    /// Reports the claim, and gives a handle that leaves every refusal to the store.
    async fn announce(&self, held: &Fenced<Arc<dyn Store>>) -> Result<Fenced<Arc<dyn Store>>> {
        self.tell(Event::Claimed { token: held.token().get() }).await?;
        Ok(attach(&self.locks, &self.store, held.fence().clone()))
    }

    async fn charge(&self, key: Option<String>) -> Result<Receipt> {
        let receipt = self.tell(Event::Charge { amount: PRICE, key }).await?;
        self.about_to_record(receipt.ok_or_else(|| Error::unreadable("the demo's receipt"))?).await
    }

    async fn about_to_record(&self, receipt: Receipt) -> Result<Receipt> {
        self.tell(Event::Recording { receipt }).await.map(|_| receipt)
    }

    async fn tell(&self, event: Event) -> Result<Option<Receipt>> {
        let (waiting, answer) = oneshot::channel();
        self.reports.send((Ok(event), waiting)).await.map_err(|_| ended())?;
        answer.await.map_err(|_| ended())
    }
}

fn ended() -> Error {
    Error::invalid("this payment has ended: begin another")
}
