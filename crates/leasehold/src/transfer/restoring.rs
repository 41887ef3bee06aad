//! Importing one name, as a holder would write it: with a claim, and under that fence.

use super::lines::{Entry, NameLine};
use super::origin::{IMPORTING, MAX_ANCESTORS, Origin};
use super::reading::Snapshot;
use super::settings::Transfer;
use crate::contract::batch::{Batch, Batches};
use crate::contract::mark::Mark;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::fence::{Fence, Mode, Owner, Token};
use crate::fenced::handle::Fenced;
use crate::json::encode;
use crate::lease::token_floor::check_plausible;
use crate::name::Name;
use crate::retry::{retry, retry_read};
use crate::task::filing::{ANCESTORS, Filing, is_mail};

/// A claim is refused again only if the prune floor has risen again.
const MAX_CLAIMS: usize = 32;

pub(super) enum Verdict<S> {
    Restore(Box<Restoring<S>>),
    /// The store has the same keys and values.
    Unchanged,
    /// It has others, which may be newer.
    Kept,
}

impl<S: Store + Clone> Transfer<S> {
    pub(super) async fn begin_name(&self, name: &Name, line: &NameLine) -> Result<Verdict<S>> {
        let (token, origin) = (Token::from_stored(line.mark)?, line.origin);
        if self.mark(name).await?.is_some()
            && let Some(own) = self.snapshot(name).await?
        {
            let is_same = own.digest == line.digest && !own.is_incomplete;
            if is_same || !self.is_older(name, &own, line).await? {
                self.shut_out(name, own.mark, token).await?;
                return Ok(if is_same { Verdict::Unchanged } else { Verdict::Kept });
            }
            self.clear(name, own.mark).await?;
        }
        let earlier = line.ancestors.iter().filter(|digest| **digest != line.digest);
        let mut ancestors = Vec::from_iter(earlier.chain([&line.digest]));
        ancestors.drain(..ancestors.len().saturating_sub(MAX_ANCESTORS));
        Ok(Verdict::Restore(Box::new(Restoring {
            data: self.claim_from(token, name, origin).await?,
            is_ordered: line.is_ordered,
            ancestors: encode(&ancestors)?,
            batches: Batches::new(self.store.limits()),
            message: Batch::new(),
            last_version: None,
            filing: Filing::default(),
            is_flagged: false,
        })))
    }

    /// Whether the store's `own` state is known to come before that of `line`.
    async fn is_older(&self, name: &Name, own: &Snapshot, line: &NameLine) -> Result<bool> {
        if own.has_changed {
            return Ok(false);
        }
        // Values can return to what they were, and the mark cannot.
        let is_ancestor = line.ancestors.contains(&own.digest) && own.mark.highest() <= line.mark;
        Ok(match own.imported_from() {
            Some(origin) => is_ancestor || origin <= line.origin,
            None if own.keys.is_empty() => self.is_unwritten(name, own.mark).await?,
            None => is_ancestor,
        })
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
    async fn clear(&self, name: &Name, mark: Mark) -> Result<()> {
        let token = Token::new(mark.highest() + 1)?;
        check_plausible(name, token, Token::MIN)?;
        let owner = Origin::CLEARING.owner();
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
    ancestors: Vec<u8>,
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
        // A name without keys stays so, and its mark can be pruned.
        if self.last_version.is_none() {
            return Ok(());
        }
        let ancestors = Some(std::mem::take(&mut self.ancestors));
        if let Some(full) = self.batches.add(Batch::new().change(ANCESTORS.to_owned(), ancestors)) {
            self.write_part(full).await?;
        }
        let mut last = self.batches.take().unwrap_or_default();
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
