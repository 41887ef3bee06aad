//! From one occurrence to the next. That takes several writes, and the next caller repeats what a crash
//! has cut short:
//!
//! 1. The occurrence is ended and marked as closing, so that nobody runs it on half a journal.
//! 2. If a person may need it, it is copied to a task of its own.
//! 3. Its keys are removed.
//! 4. The next one's record replaces its own.

use super::filing::ANCESTORS;
use super::history::HISTORY;
use super::journal::{has_open_steps, settle};
use super::occurrence::{OCCURRENCE, Occurrence};
use super::phase::Phase;
use super::record::{INPUT, RECORD, RESULT, Record, from_ms};
use super::tasks::{Tasks, let_go};
use crate::contract::batch::{Batch, Batches};
use crate::contract::store::Store;
use crate::error::Result;
use crate::fenced::handle::Fenced;
use crate::name::{INTERNAL, Name};
use crate::page::Query;

/// `@` and a UUID.
pub(super) const MAX_SUFFIX_BYTES: usize = 37;

pub(super) fn copy_name(name: &Name, suffix: &str) -> Result<Name> {
    Name::new(&format!("{}@{suffix}", name.as_str()))
}

impl<S: Store + Clone> Tasks<S> {
    /// Gives the stored record of the new occurrence.
    pub(super) async fn turn_over(
        &self,
        data: &Fenced<S>,
        mut record: Record,
        mut latest: Occurrence,
    ) -> Result<Record> {
        let name = data.fence().name();
        if !latest.is_closing {
            self.close(data, &mut record, &mut latest).await?;
        }
        if let Some(suffix) = latest.set_aside.last().filter(|_| latest.needs_copy) {
            self.copy(data, &record, &copy_name(name, suffix)?).await?;
        }
        let stays = |key: &str| {
            [RECORD, INPUT, RESULT, OCCURRENCE, ANCESTORS].contains(&key)
                || key.starts_with(HISTORY)
        };
        rewrite_keys(data, data, stays, false).await?;
        let mut next = Record::new(record.input_digest, &self.code_version);
        (next.version, next.events) = (record.version, record.events);
        self.begin(data, next, &latest.next(self.store_time_ms(name).await?)).await
    }

    pub(super) async fn begin(
        &self,
        data: &Fenced<S>,
        mut record: Record,
        occurrence: &Occurrence,
    ) -> Result<Record> {
        let batch =
            record.enter(data.fence().name(), Phase::READY)?.change(RESULT.to_owned(), None);
        record.version = Some(data.write(occurrence.put(batch)?).await?);
        Ok(record)
    }

    async fn close(
        &self,
        data: &Fenced<S>,
        record: &mut Record,
        latest: &mut Occurrence,
    ) -> Result<()> {
        let (name, mut copy) = (data.fence().name(), None);
        if record.phase != Phase::Finished || data.read(has_open_steps(&data.reads())).await? {
            let time = humantime::format_rfc3339_seconds(from_ms(latest.began_ms)).to_string();
            let is_taken = self.peek(&copy_name(name, &time)?).await?.is_some();
            copy = Some(if is_taken { record.incarnation.to_string() } else { time });
        }
        latest.close(record, copy);
        let batch = if record.phase.has_ended() {
            record.rewrite()?
        } else {
            let reason = "the next occurrence began before it had finished".to_owned();
            record.enter(name, Phase::Failed { reason })?
        };
        record.version = Some(data.write(latest.put(batch)?).await?);
        record.announce(data).await;
        Ok(())
    }

    /// The copy has the same incarnation, and so shows the keys that were sent.
    async fn copy(&self, data: &Fenced<S>, record: &Record, name: &Name) -> Result<()> {
        let (copy, stored) = self.hold(name, self.locks.timeout()).await?;
        let write = async {
            if stored.is_some() {
                return Ok(());
            }
            rewrite_keys(data, &copy, |key| [RECORD, OCCURRENCE, ANCESTORS].contains(&key), true)
                .await?;
            let mut record = record.clone();
            record.version = None;
            copy.write(record.rewrite()?.index_as(record.phase.index(record.is_layout_2))).await?;
            settle(&copy, &record).await;
            tracing::warn!(task = %name, "the last occurrence did not end well, and is kept as this task");
            Ok(())
        };
        let_go(&copy, write.await).await
    }
}

/// Takes the internal keys of `from` that are not `left_out`. It puts their values in `to` if it `copies`,
/// and otherwise removes them there.
async fn rewrite_keys<S: Store>(
    from: &Fenced<S>,
    to: &Fenced<S>,
    left_out: impl Fn(&str) -> bool,
    copies: bool,
) -> Result<()> {
    let (reads, mut batches) = (from.reads(), Batches::new(to.store().limits()));
    let mut next = Some(Query::prefix(INTERNAL).size(1000));
    while let Some(query) = next {
        let page = from.read(reads.any_keys(&query)).await?;
        for key in page.items.into_iter().filter(|key| !left_out(key)) {
            let value = if copies { from.read(reads.any_value(&key)).await? } else { None };
            if let Some(full) = batches.add(Batch::new().change(key, value.map(|it| it.bytes))) {
                to.write(full).await?;
            }
        }
        next = page.next;
    }
    match batches.take() {
        Some(last) => to.write(last).await.map(drop),
        None => Ok(()),
    }
}
