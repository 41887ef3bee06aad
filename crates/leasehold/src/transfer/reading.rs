//! Reading one name whole, to export it or to compare it with an export.

use sha2::{Digest, Sha256};

use super::origin::{IMPORTING, Origin};
use super::settings::Transfer;
use crate::contract::mark::Mark;
use crate::contract::store::Store;
use crate::contract::store_types::{Lane, Values};
use crate::error::Result;
use crate::json::decode;
use crate::name::Name;
use crate::task::filing::{ANCESTORS, Filing, MAIL_BELL, is_mail};

const KEYS_IN_A_PAGE: usize = 1000;
pub(super) const KEYS_IN_A_READ: usize = 100;
const MAX_TRIES: usize = 5;

/// A name as it was at one moment, if it has kept still.
pub(super) struct Snapshot {
    pub(super) mark: Mark,
    pub(super) version: u64,
    pub(super) digest: String,
    pub(super) ancestors: Vec<String>,
    /// An import of it has not got to its end.
    pub(super) is_incomplete: bool,
    pub(super) is_open_task: bool,
    /// In the order of their versions.
    pub(super) keys: Vec<Key>,
    pub(super) has_changed: bool,
}

impl Snapshot {
    /// `None` unless it is as an import has left it. A message changes it without a claim.
    pub(super) fn imported_from(&self) -> Option<Origin> {
        let is_untouched = self.is_incomplete
            || self.keys.is_empty()
            || self.ancestors.last() == Some(&self.digest);
        Origin::of(self.mark).filter(|origin| is_untouched || *origin == Origin::CLEARING)
    }
}

pub(super) struct Key {
    pub(super) key: String,
    pub(super) version: u64,
    /// Only for the first MiB of a name, so the others are read again.
    pub(super) bytes: Option<Vec<u8>>,
}

impl<S: Store + Clone> Transfer<S> {
    /// `None` if it has been pruned.
    pub(super) async fn snapshot(&self, name: &Name) -> Result<Option<Snapshot>> {
        let mut tries = 1;
        loop {
            match self.read_name(name).await? {
                Some(snapshot) if snapshot.has_changed && tries < MAX_TRIES => tries += 1,
                snapshot => return Ok(snapshot),
            }
        }
    }

    async fn read_name(&self, name: &Name) -> Result<Option<Snapshot>> {
        let before = self.values(name, &[MAIL_BELL]).await?;
        let bell = before.values.into_iter().flatten().next().map(|bell| bell.version.get());
        let (mut version, mut has_changed) = (before.head.unwrap_or(0), false);
        let (mut keys, mut filing, mut kept_bytes) = (Vec::new(), Filing::default(), 0);
        let (mut hash, mut ancestors, mut is_incomplete) = (Sha256::new(), Vec::new(), false);
        let listed = self.all_keys(name).await?;
        let mut rest = listed.as_slice();
        while !rest.is_empty() {
            let wanted = Vec::from_iter(rest.iter().take(KEYS_IN_A_READ).map(String::as_str));
            let Values { values, head } = self.values(name, &wanted).await?;
            has_changed |= head != before.head;
            rest = rest.get(values.len()..).unwrap_or_default();
            for (key, value) in wanted.into_iter().zip(values) {
                let Some(value) = value else { continue };
                version = version.max(value.version.get());
                has_changed |= key == MAIL_BELL && Some(value.version.get()) != bell;
                is_incomplete |= key == IMPORTING;
                if key == ANCESTORS {
                    ancestors = decode(&value.bytes)?;
                }
                if key < Lane::KEYS_END || [IMPORTING, ANCESTORS].contains(&key) {
                    continue;
                }
                hash.update(format!("{key}\0{}\0", value.bytes.len()));
                hash.update(&value.bytes);
                filing.see(name, key, &value.bytes)?;
                kept_bytes += value.bytes.len();
                let bytes = Some(value.bytes).filter(|_| kept_bytes <= Values::ENOUGH_BYTES);
                keys.push(Key { key: key.to_owned(), version: value.version.get(), bytes });
            }
        }
        keys.sort_by_key(|it| (it.version, !is_mail(&it.key)));
        // Last, so that it covers whoever has written these.
        let Some(mark) = self.mark(name).await?.filter(|mark| mark.highest() > 0) else {
            return Ok(None);
        };
        let digest = hash.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        let is_open_task = filing.is_open_task();
        Ok(Some(Snapshot {
            mark,
            version,
            digest,
            ancestors,
            is_incomplete,
            is_open_task,
            keys,
            has_changed,
        }))
    }

    async fn all_keys(&self, name: &Name) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        loop {
            let start = keys.last().map(|last| format!("{last}\u{1}")).unwrap_or_default();
            let page = self.keys(name, start, KEYS_IN_A_PAGE).await?;
            let is_last = page.len() < KEYS_IN_A_PAGE;
            keys.extend(page);
            if is_last {
                return Ok(keys);
            }
        }
    }
}
