//! Taking back the intent of an effect that certainly was not applied.

use super::journal::JournalEntry;
use super::record::Record;
use super::step::Step;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};

impl<S: Store> Step<'_, S> {
    /// Puts the `earlier` entry in place of the stored `intent`.
    pub(super) async fn restore(
        &self,
        record: &Record,
        intent: &JournalEntry,
        earlier: Option<&JournalEntry>,
    ) -> Result<()> {
        match self.record(record, intent.version, earlier).await {
            // A try that seemed to fail may have done it.
            Err(error) if error.kind() == ErrorKind::Conflict => {
                let current = self.task.data().persist(|| self.current()).await?;
                let attempt = current.map(|current| current.attempt);
                (attempt == earlier.map(|earlier| earlier.attempt)).then_some(()).ok_or(error)
            }
            written => written.map(drop),
        }
    }

    /// The write of `intent` has failed with `doubt`, so the effect has not begun. Were the intent to
    /// stay, the next run would take it for an unknown outcome. Gives the step's error.
    pub(super) async fn withdraw(
        &self,
        record: &Record,
        intent: &JournalEntry,
        earlier: Option<&JournalEntry>,
        doubt: Error,
    ) -> Error {
        let data = self.task.data();
        let withdrawn = async {
            if let Ok(true) = self.withdraw_unconfirmed(record, intent, earlier).await {
                return Ok(());
            }
            let reads = data.reads();
            let found = data.persist(|| data.read(JournalEntry::load(&reads, &self.name))).await?;
            match still_open(found, intent) {
                Some(stored) => self.restore(record, &stored, earlier).await,
                None => Ok(()),
            }
        };
        if withdrawn.await.is_err() {
            let fault =
                "was not begun, but the next run may take its intent for an unknown outcome";
            return self.error(ErrorKind::Indeterminate, fault, Some(doubt.into()));
        }
        self.task.give_back_step_name(&self.name);
        let fault = "was not begun, and can be tried again. Its intent, now withdrawn, had failed";
        self.error(ErrorKind::Unavailable, fault, Some(doubt.into()))
    }

    /// A primary without its replicas applies writes, and confirms none. That will do here: a failover
    /// that loses only the withdrawal leaves an unknown outcome, which is safe. Tells whether it has.
    async fn withdraw_unconfirmed(
        &self,
        record: &Record,
        intent: &JournalEntry,
        earlier: Option<&JournalEntry>,
    ) -> Result<bool> {
        let data = self.task.data();
        let look = async || {
            let found = JournalEntry::load(&data.reads_past_doubt(), &self.name).await;
            found.map(|found| still_open(found, intent))
        };
        // An intent that is not there may yet arrive.
        let Some(stored) = look().await? else { return Ok(false) };
        let batch = JournalEntry::replace(record, &self.name, stored.version, earlier)?;
        data.send_past_doubt(&batch).await;
        Ok(look().await?.is_none())
    }
}

fn still_open(found: Option<JournalEntry>, intent: &JournalEntry) -> Option<JournalEntry> {
    found.filter(|found| found.attempt == intent.attempt && found.outcome.is_none())
}
