//! Opens the file of leases, and notices when its path leads to another.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Error, ErrorKind, Result};
use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;
use tokio::time;

use super::presence::{Folders, Presence};
use crate::database::{Database, Schema, Transaction, commit};
use crate::file::{Inodes, checked_path, resolved};

const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(1);
const PAGE_BYTES: u64 = 4096;

static SCHEMA: Schema = Schema {
    part: "backend",
    layout: Layout::new(1, 1),
    sql: include_str!("schema.sql"),
    // A lease counts from when it was asked for, so a late grant would be a short one.
    lock_timeout: |timeout| timeout,
};

pub(super) struct LeaseFile {
    pub(super) path: PathBuf,
    /// With a connection that stays open, since SQLite deletes `-wal` and `-shm` with the last one.
    opened: Mutex<Option<(Arc<Opened>, SqliteConnection)>>,
}

impl LeaseFile {
    pub(super) fn at(path: &Path) -> Result<Self> {
        Ok(Self { path: checked_path(path)?, opened: Mutex::default() })
    }

    pub(super) async fn is_set_up(&self, timeout: Duration) -> Result<bool> {
        Database::at(&self.path, &SCHEMA)?.is_set_up(timeout).await
    }

    /// The file that the path leads to. If that is a new one, it is opened once all entries in the
    /// old one have ended.
    pub(super) async fn open(&self, timeout: Duration) -> Result<Arc<Opened>> {
        let Ok(mut current) = time::timeout(timeout, self.opened.lock()).await else {
            let message = format!("the SQLite file {:?} was not opened in time", self.path);
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        if let Some((opened, _)) = &*current {
            match opened.check_in_place() {
                Ok(()) => return Ok(Arc::clone(opened)),
                Err(error) if opened.presence.lock().strong_count() > 0 => return Err(error),
                Err(_) => {}
            }
        }
        if let Some((old, kept)) = current.take() {
            let close = async { tokio::join!(old.database.pool().close(), kept.close()) };
            let _ = time::timeout(timeout, close).await;
        }
        let (opened, kept) = Opened::at(&self.path, timeout).await?;
        Ok(Arc::clone(&current.insert((Arc::new(opened), kept)).0))
    }
}

pub(super) struct Opened {
    pub(super) database: Database,
    resolved: PathBuf,
    inodes: Inodes,
    folders: Folders,
    /// The tickets that have an entry keep it.
    presence: parking_lot::Mutex<Weak<Presence>>,
}

impl Opened {
    async fn at(path: &Path, timeout: Duration) -> Result<(Self, SqliteConnection)> {
        // The path was sound when the backend was made, so this may pass.
        let database = Database::at(path, &SCHEMA)
            .map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))?;
        // Before SQLite makes a new file, or a new log for the old one.
        let before = Inodes::of(path, &resolved(path));
        if Presence::new(&Folders::of(path), before).has_another_file() {
            return Err(still_in_use(path));
        }
        let kept = database.detached(timeout).await?;
        // New tables are only in the log. Moving them later might find the disk full.
        if path.metadata().is_ok_and(|file| file.len() <= PAGE_BYTES) {
            checkpoint(&database).await;
        }
        let resolved = resolved(path);
        let (inodes, folders) = (Inodes::of(path, &resolved), Folders::of(path));
        Ok((Self { database, resolved, inodes, folders, presence: Default::default() }, kept))
    }

    pub(super) fn presence(&self) -> Arc<Presence> {
        let mut current = self.presence.lock();
        current.upgrade().unwrap_or_else(|| {
            let presence = Arc::new(Presence::new(&self.folders, self.inodes));
            *current = Arc::downgrade(&presence);
            presence
        })
    }

    /// After a checkpoint SQLite writes its log from the start again. So if the log could not grow,
    /// the next attempt needs no room, and leases outlast a full disk.
    pub(super) async fn commit(&self, transaction: Transaction) -> Result<()> {
        let committed = commit(transaction).await;
        if committed.is_err() {
            checkpoint(&self.database).await;
        }
        committed
    }

    pub(super) fn check_in_place(&self) -> Result<()> {
        let path = self.database.path();
        if self.inodes.database.is_some() && Inodes::of(path, &self.resolved) == self.inodes {
            return Ok(());
        }
        Err(EntriesLost::error(path, "or its -wal or -shm file was deleted, moved or replaced"))
    }

    /// Fails if anyone may hold a lease of which the file does not know. It has seen `count` changes.
    pub(super) fn check_knows_all(&self, presence: &Presence, count: i64) -> Result<()> {
        let path = self.database.path();
        if presence.committed() > Some(count) {
            return Err(EntriesLost::error(path, "was restored to an earlier state"));
        }
        if presence.has_another_file() || presence.is_another_ahead_of(count) {
            return Err(still_in_use(path));
        }
        Ok(())
    }
}

/// Copies the log into the file, as far as readers and the disk allow.
async fn checkpoint(database: &Database) {
    let checkpoint = sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(database.pool());
    let _ = time::timeout(CHECKPOINT_TIMEOUT, checkpoint).await;
}

fn still_in_use(path: &Path) -> Error {
    let message = format!(
        "the SQLite file {path:?} was deleted, replaced or restored while another process had \
         locks in it: wait until that one has stopped, or end it"
    );
    Error::new(ErrorKind::Unavailable, message)
}

/// The source of an error that means that the file no longer has this process's entries.
#[derive(Debug)]
pub(super) struct EntriesLost;

impl EntriesLost {
    fn error(path: &Path, what_happened: &str) -> Error {
        let message = format!("the SQLite file {path:?} {what_happened}");
        Error::new(ErrorKind::Unavailable, message).with_source(Self)
    }

    pub(super) fn caused(error: &Error) -> bool {
        std::error::Error::source(error).is_some_and(|source| source.is::<Self>())
    }
}

impl fmt::Display for EntriesLost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the leases in it are lost")
    }
}

impl std::error::Error for EntriesLost {}
