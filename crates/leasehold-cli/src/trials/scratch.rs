//! A scratch namespace on the servers, and the workers that use it.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{redact, retry};
use leasehold::{
    Error, ErrorKind, Fence, Fenced, Locks, Mode, Name, Namespace, Owner, Result, Store, Token,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::output::escape;
use crate::settings::Settings;
use crate::trials::worker::Worker;
use crate::urls::Urls;

/// For starting a process, or for a lease to run out on a server that lengthens it.
const SLACK: Duration = Duration::from_secs(15);

pub struct Scratch {
    pub locks: Locks,
    pub store: Arc<dyn Store>,
    pub backend_shown: String,
    pub store_shown: String,
    settings: Settings,
    _folder: Option<TempDir>,
}

impl Scratch {
    /// Uses the servers that were `given`, and temporary SQLite files for those that were not.
    pub fn new(given: &Settings, purpose: &str) -> Result<Self> {
        let (mut settings, mut folder) = (given.clone(), None);
        let Urls { backend, store } = given.given_urls()?;
        settings.backend = backend.map(|url| url.text);
        settings.store = store.map(|url| url.text).filter(|url| !url.is_empty());
        let backend_shown = or_embedded(&mut settings.backend, &mut folder, "leases.db")?;
        let store_shown = or_embedded(&mut settings.store, &mut folder, "data.db")?;
        let namespace = format!("{}-{purpose}-{:08x}", given.namespace, rand::random::<u32>());
        settings.namespace = Namespace::new(&namespace)?;
        // A prefix would put our locks among the user's.
        settings.lock_prefix = None;
        let (locks, store) = (settings.locks()?, settings.store()?);
        Ok(Self { locks, store, backend_shown, store_shown, settings, _folder: folder })
    }

    /// The timeout for one step, which may be two operations or a wait for the lock.
    pub fn action_timeout(&self) -> Duration {
        2 * self.settings.timeout + SLACK
    }

    /// Fails if a server is out of reach, before there is anything to clean up.
    pub async fn reach(&self) -> Result<()> {
        reach(&self.locks, &self.store).await
    }

    pub async fn spawn<Request: Serialize, Reply: DeserializeOwned>(
        &self,
        subcommand: &str,
    ) -> Result<Worker<Request, Reply>> {
        Worker::spawn(subcommand, &self.settings, self.action_timeout()).await
    }

    /// Stops a worker, but not inside a SQLite transaction, which would block the file for everyone.
    pub async fn stop<Request: Serialize, Reply: DeserializeOwned>(
        &self,
        worker: &mut Worker<Request, Reply>,
    ) -> Result<()> {
        worker.stop_unless_blocking(async || self.write_to_files().await).await
    }

    async fn write_to_files(&self) -> Result<()> {
        let owner = Owner::random();
        let spare = Name::new(&owner.to_string())?;
        if is_sqlite(self.settings.backend.as_deref()) {
            self.locks.lock(spare.as_str()).await?.release().await?;
        }
        if is_sqlite(self.settings.store.as_deref()) {
            let namespace = self.locks.namespace().clone();
            let fence = Fence::new(namespace, spare, Mode::Writer, Token::new(1)?, owner);
            drop(Fenced::attach(Arc::clone(&self.store), fence).claim().await?);
        }
        Ok(())
    }

    /// Removes the scratch namespace from both servers. The workers must have ended.
    pub async fn erase(&self) -> Result<()> {
        let (namespace, action_timeout) = (self.locks.namespace(), self.action_timeout());
        // A release that is still under way has nothing to do once its lock is erased.
        let _ = self.locks.flush().await;
        let backend =
            leasehold_connect::backend(self.settings.backend.as_deref().unwrap_or_default())?;
        let (leases, data) = tokio::join!(
            retry(action_timeout, |timeout| backend.erase(namespace, timeout)),
            retry(action_timeout, |timeout| self.store.erase(namespace, timeout)),
        );
        leases.and(data).map_err(|error| {
            Error::new(
                error.kind(),
                format!("could not clean up the namespace {namespace}: {error}"),
            )
        })
    }
}

/// Reads from both servers, which opens the connections.
pub async fn reach(locks: &Locks, store: &Arc<dyn Store>) -> Result<()> {
    let name = Name::new("probe")?;
    locks.status(name.as_str()).await?;
    locks.unfenced(name.as_str(), store)?.get("probe").await.map(drop)
}

fn is_sqlite(url: Option<&str>) -> bool {
    url.and_then(|url| url.split_once(':'))
        .is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("sqlite"))
}

/// Fills in a missing `url` with `file` in the temporary `folder`. Gives the text to show for it.
fn or_embedded(
    url: &mut Option<String>,
    folder: &mut Option<TempDir>,
    file: &str,
) -> Result<String> {
    if let Some(url) = url {
        return Ok(escape(&redact(url)));
    }
    let folder = match folder {
        Some(folder) => folder,
        None => folder.insert(TempDir::with_prefix("leasehold-").map_err(|error| {
            let message = format!("cannot create a temporary folder ({error}): set TMPDIR");
            Error::new(ErrorKind::Unavailable, message)
        })?),
    };
    *url = Some(format!("sqlite:{}", folder.path().join(file).display()));
    Ok("embedded (a temporary SQLite file)".to_owned())
}
