//! Log records, queued for a Python thread to fetch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use parking_lot::Mutex;
use pyo3::pyfunction;
use tokio::sync::Notify;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::DynFilterFn;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::convert::Outcome;
use crate::host::Host;
use crate::op::Op;

/// More are dropped, as while Python holds the GIL.
const MAX_QUEUED: usize = 10_000;

static LEAST_LEVEL: AtomicU8 = AtomicU8::new(30);

/// Python's number for the level, the Rust module, and the text.
type Record = (u8, &'static str, String);

#[derive(Default)]
pub struct Records {
    queue: Mutex<Vec<Record>>,
    arrived: Notify,
}

impl Records {
    pub fn subscriber(records: Arc<Self>) -> impl Subscriber + Send + Sync {
        // The drivers' own records can hold values and passwords.
        let is_wanted = |it: &Metadata<'_>, _: &Context<'_, _>| {
            it.is_event()
                && number(*it.level()) >= LEAST_LEVEL.load(Ordering::Relaxed)
                && it.target().starts_with("leasehold")
        };
        let filter = DynFilterFn::new(is_wanted).with_max_level_hint(Level::DEBUG);
        tracing_subscriber::registry().with(Queueing(records).with_filter(filter))
    }
}

struct Queueing(Arc<Records>);

impl<S: Subscriber> Layer<S> for Queueing {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        let _ = DefaultFields::new().format_fields(Writer::new(&mut text), event);
        let mut queue = self.0.queue.lock();
        if queue.len() < MAX_QUEUED {
            queue.push((number(*event.metadata().level()), event.metadata().target(), text));
            self.0.arrived.notify_one();
        }
    }
}

fn number(level: Level) -> u8 {
    match level {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        Level::DEBUG => 10,
        Level::TRACE => 5,
    }
}

#[pyfunction]
pub fn set_log_level(level: u8) {
    LEAST_LEVEL.store(level, Ordering::Relaxed);
}

/// The queued records, after waiting up to `seconds` for one.
#[pyfunction]
pub fn next_records(seconds: u64) -> Outcome<Op> {
    let host = Host::get()?;
    Ok(Op::start(host, async move {
        let limit = std::time::Duration::from_secs(seconds);
        let _ = tokio::time::timeout(limit, host.records.arrived.notified()).await;
        Ok(std::mem::take(&mut *host.records.queue.lock()))
    }))
}
