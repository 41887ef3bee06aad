//! Reading one name for an export.

use super::origin::IMPORTING;
use super::settings::Transfer;
use crate::contract::store::Store;
use crate::contract::store_types::{Lane, Values};
use crate::error::Result;
use crate::name::Name;
use crate::task::filing::{Filing, MAIL_BELL, is_mail};

const KEYS_IN_A_PAGE: usize = 1000;
pub(super) const KEYS_IN_A_READ: usize = 100;
const MAX_TRIES: usize = 5;

/// A name as it was at one moment, if it has kept still.
pub(super) struct Snapshot {
    pub(super) mark: u64,
    pub(super) version: u64,
    pub(super) is_open_task: bool,
    /// In the order of their versions.
    pub(super) keys: Vec<Key>,
    pub(super) has_changed: bool,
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
                if key < Lane::KEYS_END || key == IMPORTING {
                    continue;
                }
                filing.see(name, key, &value.bytes)?;
                kept_bytes += value.bytes.len();
                let bytes = Some(value.bytes).filter(|_| kept_bytes <= Values::ENOUGH_BYTES);
                keys.push(Key { key: key.to_owned(), version: value.version.get(), bytes });
            }
        }
        keys.sort_by_key(|it| (it.version, !is_mail(&it.key)));
        // Last, so that it covers whoever has written these.
        let mark = self.mark(name).await?.map(|mark| mark.highest()).filter(|mark| *mark > 0);
        let is_open_task = filing.is_open_task();
        Ok(mark.map(|mark| Snapshot { mark, version, is_open_task, keys, has_changed }))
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
