//! Importing one name, as a holder would write it: with a claim, and under that fence.

use std::time::{Duration, SystemTime};

use super::lines::{Entry, NameLine};
use super::origin::{IMPORTING, Origin};
use super::settings::Transfer;
use crate::contract::batch::{Batch, Batches};
use crate::contract::mark::Mark;
use crate::contract::store::Store;
use crate::contract::store_types::Lane;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::fence::{Fence, Mode, Owner, Token};
use crate::fenced::handle::Fenced;
use crate::lease::token_floor::check_plausible;
use crate::name::Name;
use crate::retry::{retry, retry_read};
use crate::task::filing::{Filing, MAIL_BELL, is_mail};

/// A claim is refused again only if the prune floor has risen again.
const MAX_CLAIMS: usize = 32;

pub(super) enum Verdict<S> {
    Restore(Box<Restoring<S>>),
    /// An earlier import has brought this very state.
    Unchanged,
    /// What the store has is as new, or newer.
    Kept,
}

/// What the store's own state of a name is, beside that of the file.
enum Age {
    Older,
    Same,
    Newer,
}

impl<S: Store + Clone> Transfer<S> {
    pub(super) async fn begin_name(&self, name: &Name, line: &NameLine) -> Result<Verdict<S>> {
        let (token, origin) =
            (Token::from_stored(line.mark)?, Origin::new(line.mark, line.version));
        if let Some(mark) = self.mark(name).await? {
            match self.age_of(name, mark, line).await? {
                Age::Same => return Ok(Verdict::Unchanged),
                Age::Newer => {
                    return self.shut_out(name, mark, token).await.map(|()| Verdict::Kept);
                }
                Age::Older => self.clear(name, mark, origin).await?,
            }
        }
        Ok(Verdict::Restore(Box::new(Restoring {
            data: self.claim_from(token, name, origin).await?,
            is_ordered: line.is_ordered,
            batches: Batches::new(self.store.limits()),
            message: Batch::new(),
            last_version: None,
            filing: Filing::default(),
            is_flagged: false,
        })))
    }

    async fn age_of(&self, name: &Name, mark: Mark, line: &NameLine) -> Result<Age> {
        let first_key = self.keys(name, Lane::KEYS_END.to_owned(), 1).await?.pop();
        let (ours, has_values) =
            (Origin::new(line.mark, line.version), !line.part.values.is_empty());
        if let Some(theirs) = Origin::of(mark) {
            let is_whole = first_key.map_or(!has_values, |key| key != IMPORTING);
            return Ok(match theirs.cmp(&ours) {
                std::cmp::Ordering::Greater => Age::Newer,
                std::cmp::Ordering::Equal if is_whole => Age::Same,
                _ if is_whole && self.has_new_mail(name).await? => Age::Newer,
                _ => Age::Older,
            });
        }
        let is_older = match first_key {
            None if !has_values => false,
            None if self.is_unwritten(name, mark).await? => true,
            // Tokens of two backends tell nothing of each other, so the times must agree.
            _ => mark.highest() < line.mark && self.is_claimed_before(name, line).await?,
        };
        Ok(if is_older { Age::Older } else { Age::Newer })
    }

    /// A message needs no claim, and leaves the head behind.
    async fn has_new_mail(&self, name: &Name) -> Result<bool> {
        let found = self.values(name, &[MAIL_BELL]).await?;
        Ok(found.values.iter().flatten().any(|bell| Some(bell.version.get()) > found.head))
    }

    /// Whether it has only been claimed, as against having had its keys deleted.
    async fn is_unwritten(&self, name: &Name, mark: Mark) -> Result<bool> {
        let last = match mark.owner {
            Some(owner) if mark.writer > mark.reader => (Mode::Writer, owner),
            _ => (Mode::Reader, Owner::random()),
        };
        let Ok(token) = Token::new(mark.highest()) else { return Ok(true) };
        let fence = Fence::new(self.namespace.clone(), name.clone(), last.0, token, last.1);
        match retry_read(self.timeout, |timeout| self.store.head(&fence, timeout)).await {
            Err(error) if error.kind() == ErrorKind::Fenced => Ok(false),
            head => Ok(head?.receipts.is_empty()),
        }
    }

    async fn is_claimed_before(&self, name: &Name, line: &NameLine) -> Result<bool> {
        let look = |timeout| self.store.claimed_at(&self.namespace, name, timeout);
        let theirs = retry_read(self.timeout, look).await?;
        let ours = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(line.claimed_at_ms));
        Ok(theirs.is_some() && theirs < ours)
    }

    /// Raises a lower mark to `token` with a reader's claim, which lets nobody write.
    async fn shut_out(&self, name: &Name, mark: Mark, token: Token) -> Result<()> {
        if mark.highest() >= token.get() {
            return Ok(());
        }
        let reader =
            Fence::new(self.namespace.clone(), name.clone(), Mode::Reader, token, Owner::random());
        match retry(self.timeout, |timeout| self.store.claim(&reader, timeout)).await {
            Err(error) if error.kind() != ErrorKind::Fenced => Err(error),
            _ => Ok(()),
        }
    }

    /// Pruning removes all keys in one step, and the next claim starts above the version floor.
    async fn clear(&self, name: &Name, mark: Mark, origin: Origin) -> Result<()> {
        let token = Token::new(mark.highest() + 1)?;
        check_plausible(name, token, Token::MIN)?;
        // If the import ends here, the next one must find the name older again.
        let owner = Origin::new(0, origin.version).owner();
        let fence = Fence::new(self.namespace.clone(), name.clone(), Mode::Writer, token, owner);
        retry(self.timeout, |timeout| self.store.claim(&fence, timeout)).await.map_err(in_use)?;
        match retry(self.timeout, |timeout| self.store.prune(&fence, timeout)).await {
            // It was the resend of a prune that worked.
            Err(error) if error.kind() == ErrorKind::Fenced && self.mark(name).await?.is_none() => {
                Ok(())
            }
            pruned => pruned.map_err(in_use),
        }
    }

    /// Claims a name that has no mark, with a higher token if the prune floor asks for one.
    async fn claim_from(&self, mut token: Token, name: &Name, origin: Origin) -> Result<Fenced<S>> {
        let mut claims = 1;
        loop {
            let fence = Fence::new(
                self.namespace.clone(),
                name.clone(),
                Mode::Writer,
                token,
                origin.owner(),
            );
            let data = Fenced::attach(self.store.clone(), fence).with_timeout(self.timeout);
            let error = match data.raise_mark(None).await {
                Ok(_) => return Ok(data),
                Err(error) => error,
            };
            match error.token_to_beat() {
                Some(floor) if claims < MAX_CLAIMS && self.mark(name).await?.is_none() => {
                    (token, claims) = (Token::new(floor.get() + 1)?, claims + 1);
                }
                _ => return Err(in_use(error)),
            }
        }
    }
}

fn in_use(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Fenced => {
            error.recast(ErrorKind::Fenced, "the store is in use: stop its writers")
        }
        _ => error,
    }
}

/// A name whose values are being written.
pub(super) struct Restoring<S> {
    data: Fenced<S>,
    is_ordered: bool,
    batches: Batches,
    /// The keys of one message, so far.
    message: Batch,
    last_version: Option<u64>,
    filing: Filing,
    /// The store has the key [`IMPORTING`].
    is_flagged: bool,
}

impl<S: Store> Restoring<S> {
    pub(super) async fn add(&mut self, values: Vec<Entry>) -> Result<()> {
        for Entry { key, version, bytes } in values {
            let bytes = bytes.decode()?;
            self.check_size(&key, &bytes)?;
            self.filing.see(self.data.fence().name(), &key, &bytes)?;
            let is_later = self.last_version.replace(version) != Some(version);
            if is_later || !is_mail(&key) {
                self.pack_message().await?;
            }
            if let Some(earlier) =
                (is_later && self.is_ordered).then(|| self.batches.take()).flatten()
            {
                self.write_part(earlier).await?;
            }
            if is_mail(&key) {
                self.message = std::mem::take(&mut self.message).change(key, Some(bytes));
            } else if let Some(full) = self.batches.add(Batch::new().change(key, Some(bytes))) {
                self.write_part(full).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn finish(&mut self) -> Result<()> {
        self.pack_message().await?;
        let Some(mut last) = self.batches.take() else { return Ok(()) };
        if self.is_flagged {
            last = last.change(IMPORTING.to_owned(), None);
        }
        let last = self.filing.file(self.data.fence().name(), last);
        self.data.write(last).await.map(drop).map_err(in_use)
    }

    async fn pack_message(&mut self) -> Result<()> {
        let message = Some(std::mem::take(&mut self.message)).filter(|it| it.changes().len() > 0);
        match message.and_then(|message| self.batches.add(message)) {
            Some(full) => self.write_part(full).await,
            None => Ok(()),
        }
    }

    async fn write_part(&mut self, mut batch: Batch) -> Result<()> {
        if !std::mem::replace(&mut self.is_flagged, true) {
            batch = batch.change(IMPORTING.to_owned(), Some(Vec::new()));
        }
        self.data.write(batch).await.map(drop).map_err(in_use)
    }

    fn check_size(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let (size, most) = (bytes.len(), self.data.store().limits().value_bytes);
        if size <= most {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the value {} of {:?} has {size} bytes, and this store takes {most}: choose another store, \
             or remove the value and export again",
            quoted(key),
            self.data.fence().name()
        )))
    }
}
