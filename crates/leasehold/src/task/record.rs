//! A task's record, and the internal keys beside it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::json::Json;
use super::phase::Phase;
use crate::adapter::layout::Layout;
use crate::contract::agenda::AgendaEntry;
use crate::contract::batch::{Batch, Value, Version};
use crate::contract::news::News;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::fenced::handle::Fenced;
use crate::fenced::reads::Reads;
use crate::json::{decode, encode};
use crate::lock::request::Acquire;
use crate::name::{Name, Namespace, check_prefix};

const LAYOUT_1: Layout = Layout::new(1, 1);
/// Of a task that 0.1.0 must leave alone: one that has a version, or has been suspended for a message.
const LAYOUT_2: Layout = Layout::new(2, 2);

pub(super) const RECORD: &str = "\u{1f}task";
pub(super) const INPUT: &str = "\u{1f}input";
pub(super) const CHECKPOINT: &str = "\u{1f}checkpoint";
pub(super) const RESULT: &str = "\u{1f}result";
/// The incarnation, from the change to layout 2 until the task ends.
pub(super) const OPEN_FOR_MAIL: &str = "\u{1f}mail/open";

const MAX_VERSION_BYTES: usize = 128;
const MIN_WATCH: Duration = Duration::from_millis(500);
const MAX_WATCH: Duration = Duration::from_secs(10);
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn check_version(version: &str) -> Result<()> {
    if version.len() > MAX_VERSION_BYTES {
        return Err(Error::invalid(format!("a version has at most {MAX_VERSION_BYTES} bytes")));
    }
    // The command takes a list with commas.
    if version.contains(',') || version.trim() != version {
        let fault = "has a comma, or white space at an end: remove that";
        return check_prefix("version", version)
            .and(Err(Error::invalid(format!("the version {} {fault}", quoted(version)))));
    }
    check_prefix("version", version)
}

/// When a worker should see whether the holder of a lease with this much left is still there.
pub(super) fn watch_ms(lease: Duration) -> u64 {
    to_ms(SystemTime::now() + lease.clamp(MIN_WATCH, MAX_WATCH))
}

pub(super) fn to_ms(time: SystemTime) -> u64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_1970.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Times past the year 9999 are cut to it, so that they can be shown.
pub(super) fn from_ms(ms: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(ms.min(253_402_300_799_000))
}

pub(super) fn now_ms() -> u64 {
    to_ms(SystemTime::now())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    layout: String,
    /// Random, so that a task created again after pruning gets new idempotency keys.
    pub(super) incarnation: Uuid,
    pub(super) input_digest: String,
    pub(super) phase: Phase,
    pub(super) unclean_ends: u32,
    /// Its last suspension was ended by a wake, not by the time.
    pub(super) woken: bool,
    pub(super) updated_ms: u64,
    /// Empty for none. This and the next are set only in layout 2.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) code_version: String,
    #[serde(default)]
    pub(super) is_layout_2: bool,
    /// The timer that the phase has in the agenda. 0.1.0 drops this and all that follow, which is harmless.
    #[serde(default)]
    pub(super) timer: Option<String>,
    /// No fewer than the history has, until it is full.
    #[serde(default)]
    pub(super) events: Option<usize>,
    /// The token of the last run that has ended, if that was at an unknown outcome.
    #[serde(default)]
    pub(super) stopped_run: Option<u64>,
    /// Of the run under way, for the processes that attach to it.
    #[serde(default)]
    pub(super) is_strict: bool,
    /// The unclean ends since it was created or an operator stepped in, whatever the progress.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) failed_runs: u32,
    /// No run of 0.1.0, which replays a step without saying so, has begun since this token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replays_known_since: Option<u64>,
    /// How far the store's clock was ahead of the latest holder's, if that has asked.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) clock_lead_ms: i64,
    /// Of the stored copy; `None` before the first write.
    #[serde(skip)]
    pub(super) version: Option<Version>,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

impl Record {
    pub(super) fn new(input_digest: String, code_version: &str) -> Self {
        Self {
            layout: LAYOUT_1.to_string(),
            incarnation: uuid::Builder::from_random_bytes(crate::random::random()).into_uuid(),
            input_digest,
            phase: Phase::READY,
            unclean_ends: 0,
            woken: false,
            updated_ms: 0,
            code_version: code_version.to_owned(),
            is_layout_2: false,
            timer: None,
            events: Some(0),
            stopped_run: None,
            is_strict: false,
            failed_runs: 0,
            replays_known_since: None,
            clock_lead_ms: 0,
            version: None,
        }
    }

    pub(super) async fn load<S: Store>(reads: &Reads<'_, S>) -> Result<Option<Self>> {
        Self::read(reads.view.name(), reads.any_value(RECORD).await?)
    }

    /// Acquires `lock` and claims it. The claim carries the read, where the store can do that.
    pub(super) async fn claim<S: Store + Clone>(
        lock: Acquire,
        store: &S,
    ) -> Result<(Fenced<S>, Option<Self>)> {
        let (data, read) = lock.claim_reading(store, Some(RECORD)).await?;
        let record = match read {
            Some(stored) => Self::read(data.fence().name(), stored)?,
            None => data.read(Self::load(&data.reads())).await?,
        };
        Ok((data, record))
    }

    pub(super) fn read(name: &Name, stored: Option<Value>) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            layout: String,
        }
        let Some(stored) = stored else { return Ok(None) };
        let place = format!("the task {name:?}");
        let unreadable = |_| Error::unreadable(&place);
        LAYOUT_2.accept(&decode::<Versioned>(&stored.bytes).map_err(unreadable)?.layout, &place)?;
        Ok(Some(Self {
            version: Some(stored.version),
            ..decode(&stored.bytes).map_err(unreadable)?
        }))
    }

    /// A batch that applies only while the stored record is this one.
    pub(super) fn unchanged(&self) -> Batch {
        Batch::new().condition(RECORD.to_owned(), self.version)
    }

    /// The batch that stores it with the phase and the time that it has.
    pub(super) fn rewrite(&self) -> Result<Batch> {
        Ok(self.unchanged().change(RECORD.to_owned(), Some(encode(self)?)))
    }

    /// Gives it a full set of attempts.
    pub(super) fn forgive(&mut self) {
        (self.unclean_ends, self.failed_runs) = (0, 0);
    }

    /// When it was last changed, by the store's clock where the holder knew that.
    pub(super) fn updated_at_store_ms(&self) -> u64 {
        self.updated_ms.saturating_add_signed(self.clock_lead_ms)
    }

    /// Moves to `phase`, and gives the batch that stores that.
    pub(super) fn enter(&mut self, name: &Name, phase: Phase) -> Result<Batch> {
        let due_ms = phase.due_ms();
        let timer = due_ms.filter(|at_ms| *at_ms > now_ms()).map(AgendaEntry::timer);
        let batch = self.replace(name, phase, timer)?;
        Ok(match &self.timer {
            Some(timer) => self.file(name, batch, timer),
            None if due_ms.is_some() => self.make_due(name, batch),
            None if self.phase.has_ended() => {
                batch.schedule(self.entry(name, AgendaEntry::READY), false)
            }
            None => batch,
        })
    }

    /// Like [`Record::enter`] for a run. Its timer, which is the worker's if it has `taken` one, brings
    /// the task up again after a crash.
    pub(super) fn start(
        &mut self,
        name: &Name,
        taken: Option<String>,
        ttl: Duration,
    ) -> Result<Batch> {
        if taken.is_some() {
            return self.replace(name, Phase::Started, taken);
        }
        let timer = AgendaEntry::own_timer(watch_ms(ttl));
        let batch = self.replace(name, Phase::Started, Some(timer.clone()))?;
        Ok(self.file(name, batch, &timer))
    }

    fn replace(&mut self, name: &Name, phase: Phase, timer: Option<String>) -> Result<Batch> {
        let mut batch = self.unchanged();
        if let Some(old) = std::mem::replace(&mut self.timer, timer) {
            batch = batch.schedule(self.entry(name, &old), false);
        }
        let needs_layout_2 =
            !self.code_version.is_empty() || matches!(phase, Phase::Awaiting { .. });
        if needs_layout_2 && !self.is_layout_2 {
            (self.layout, self.is_layout_2) = (LAYOUT_2.to_string(), true);
            batch = batch.change(OPEN_FOR_MAIL.to_owned(), Some(self.incarnation.into()));
        }
        if self.is_layout_2 && phase.has_ended() {
            batch = batch.change(OPEN_FOR_MAIL.to_owned(), None);
        }
        (self.phase, self.updated_ms) = (phase, now_ms());
        let state = self.phase.index(self.is_layout_2);
        Ok(batch.change(RECORD.to_owned(), Some(encode(self)?)).index_as(state))
    }

    /// This task's entry in the agenda.
    pub(super) fn entry(&self, name: &Name, when: &str) -> String {
        AgendaEntry::text(when, &self.code_version, name.as_str())
    }

    pub(super) fn make_due(&self, name: &Name, batch: Batch) -> Batch {
        self.file(name, batch, AgendaEntry::READY)
    }

    fn file(&self, name: &Name, batch: Batch, when: &str) -> Batch {
        let reminder = self.entry(name, &AgendaEntry::own_timer(watch_ms(MAX_WATCH)));
        batch.schedule(self.entry(name, when), true).with_reminder(reminder)
    }

    /// Tells workers or waiters of the phase that has just been stored.
    pub(super) async fn announce<S: Store>(&self, data: &Fenced<S>) {
        let news = match &self.phase {
            phase if phase.has_ended() || *phase == Phase::Parked => News::Ended,
            phase if phase.due_ms().is_some() && self.timer.is_none() => News::Due,
            _ => return,
        };
        let fence = data.fence();
        announce(data.store(), fence.namespace(), news, fence.name(), data.timeout()).await;
    }

    /// For a task that has ended or is parked.
    pub(super) fn not_runnable(&self, name: &Name, consequence: &str) -> Error {
        let (fact, detail) = match &self.phase {
            Phase::Failed { reason } => ("has failed", format!(": {reason}")),
            Phase::Cancelled => ("was cancelled", String::new()),
            Phase::Parked => ("is parked", " until an operator retries it".to_owned()),
            _ => ("has finished", String::new()),
        };
        let message = format!("the task {name:?} {fact}, so it {consequence}{detail}");
        Error::new(ErrorKind::NotRunnable, message)
    }
}

/// Listeners also poll, so this is tried once and briefly.
pub(super) async fn announce(
    store: &impl Store,
    namespace: &Namespace,
    news: News,
    name: &Name,
    timeout: Duration,
) {
    let timeout = timeout.min(ANNOUNCE_TIMEOUT);
    // The store's own limit comes first, so that it replaces a silent connection.
    let announced =
        tokio::time::timeout(2 * timeout, store.announce(namespace, news, name, timeout));
    if let Ok(Err(error)) = announced.await {
        tracing::debug!(%error, task = %name, "could not announce a change");
    }
}

pub(super) async fn load_json<S: Store>(reads: &Reads<'_, S>, key: &str) -> Result<Option<Json>> {
    reads.any_value(key).await?.map(|stored| decode(&stored.bytes)).transpose()
}
