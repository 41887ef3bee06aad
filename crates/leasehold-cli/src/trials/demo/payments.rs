//! Plays a case with an effect that no store can fence. This process plays the payment service.

use leasehold::Error;

use super::cases::PaymentCase;
use super::halt::Result;
use super::payer::{Event, Receipt};
use super::teller::{Reply, Request, TellerProcess, WORKER_COMMAND};
use super::timeline::{Lane, LaneWriter, Printer, Timeline};
use super::verdict::Bill;
use crate::trials::scratch::Scratch;

impl PaymentCase {
    /// Lets two new workers pay for one order. A stalls between its charge and the answer.
    pub async fn play(&'static self, scratch: &Scratch, printer: Printer<'_>) -> Result<Bill> {
        let (a, b) =
            tokio::try_join!(scratch.spawn(WORKER_COMMAND), scratch.spawn(WORKER_COMMAND))?;
        let timeline = Timeline::begin(a.pid(), b.pid(), printer)?;
        let mut service = Service::default();
        let mut a = Customer::new(a, timeline.lane(Lane::A), self);
        let mut b = Customer::new(b, timeline.lane(Lane::B), self);

        while service.charges.is_empty() && a.advance(&mut service).await? {}
        scratch.stop(&mut a.worker).await?;
        a.lane.stopped()?;
        b.lane.note("asks for the lock")?;
        while b.advance(&mut service).await? {}
        a.worker.resume()?;
        a.lane.resumed()?;
        while a.advance(&mut service).await? {}

        tokio::try_join!(a.worker.kill(), b.worker.kill())?;
        Ok(Bill { case: self, charges: service.charges.len() })
    }
}

/// Charges for every request, even with a key that it has seen. So it hides no repeat.
#[derive(Default)]
struct Service {
    charges: Vec<Option<String>>,
}

impl Service {
    fn charge(&mut self, key: Option<String>) -> Receipt {
        self.charges.push(key);
        self.charges.len()
    }

    fn find(&self, key: &str) -> Option<Receipt> {
        self.charges.iter().position(|seen| seen.as_deref() == Some(key)).map(|index| index + 1)
    }
}

/// Takes one worker through its payment, and puts each of its events on the timeline.
struct Customer<'a> {
    worker: TellerProcess,
    lane: LaneWriter<'a>,
    next: Request,
    /// The write that the store's next acceptance or refusal is about.
    writing: String,
}

impl<'a> Customer<'a> {
    fn new(worker: TellerProcess, lane: LaneWriter<'a>, case: &PaymentCase) -> Self {
        let next = Request::Pay { order: case.order.to_owned(), journaled: case.journaled };
        Self { worker, lane, next, writing: "asks the store".to_owned() }
    }

    /// Serves one event, and tells whether more will come.
    async fn advance(&mut self, service: &mut Service) -> Result<bool> {
        let Reply::Payment(event) = self.worker.ask(&self.next).await? else {
            return Err(Error::unreadable("a worker's reply about its payment").into());
        };
        let goes_on = !matches!(event, Event::Done | Event::Refused { .. });
        let mut answer = None;
        match event {
            Event::Claimed { token } => self.lane.note(&format!("locks, claims: token {token}"))?,
            Event::FoundUnpaid => self.lane.note("finds no receipt")?,
            Event::RecordedIntent => self.lane.accepted("records its intent")?,
            Event::FoundIntent => self.lane.note("finds an intent, outcome unknown")?,
            Event::Charge { amount, key } => {
                let with_key =
                    key.as_ref().map(|key| format!(", key {key:.8}")).unwrap_or_default();
                answer = Some(service.charge(key));
                self.lane.effect(&format!("CHARGES {amount}{with_key}"))?;
            }
            Event::Ask { key } => {
                answer = service.find(&key);
                let found = answer.map_or("nothing".to_owned(), |found| format!("receipt {found}"));
                self.lane.note(&format!("asks about key {key:.8}: {found}"))?;
            }
            Event::Recording { receipt } => self.writing = format!("records receipt {receipt}"),
            Event::Recorded => self.lane.accepted(&self.writing)?,
            Event::Refused { highest_seen } => self.lane.refused(&self.writing, highest_seen)?,
            Event::Done => self.lane.note("is done")?,
        }
        self.next = Request::Proceed { answer };
        Ok(goes_on)
    }
}
