//! Where the demo plays: the servers, a scratch namespace on them, and workers that use both.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::redact;
use leasehold::{Error, ErrorKind, Locks, Namespace, Result, Store};
use tempfile::TempDir;

use super::WORKER_COMMAND;
use super::teller::{Reply, Request};
use crate::output::escape;
use crate::settings::Settings;
use crate::worker::Worker;

/// For starting a process, or for a lease to run out on a server that lengthens it.
const SLACK: Duration = Duration::from_secs(15);

pub type TellerProcess = Worker<Request, Reply>;

pub struct Stage {
    pub locks: Locks,
    pub store: Arc<dyn Store>,
    pub backend_shown: String,
    pub store_shown: String,
    settings: Settings,
    _folder: Option<TempDir>,
}

impl Stage {
    /// Uses the servers that were `given`, and temporary SQLite files for those that were not.
    pub fn new(given: &Settings) -> Result<Self> {
        let (mut settings, mut folder) = (given.clone(), None);
        settings.store.take_if(|url| url.is_empty());
        let backend_shown = or_embedded(&mut settings.backend, &mut folder, "leases.db")?;
        let store_shown = or_embedded(&mut settings.store, &mut folder, "data.db")?;
        let scratch = format!("{}-demo-{:08x}", given.namespace, rand::random::<u32>());
        settings.namespace = Namespace::new(&scratch)?;
        // A prefix would put our locks among the user's.
        settings.lock_prefix = None;
        let (locks, store) = (settings.locks()?, settings.store()?);
        Ok(Self { locks, store, backend_shown, store_shown, settings, _folder: folder })
    }

    /// The limit for one step, which may be two operations or a wait for the lock.
    pub fn patience(&self) -> Duration {
        2 * self.settings.timeout + SLACK
    }

    pub async fn spawn(&self) -> Result<TellerProcess> {
        Worker::spawn(WORKER_COMMAND, &self.settings, self.patience()).await
    }

    /// Stops a worker that is between two requests. It may be renewing, but it is not at the store.
    pub async fn stop(&self, worker: &mut TellerProcess) -> Result<()> {
        match self.settings.backend.as_deref().and_then(|url| url.split_once(':')) {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("sqlite") => {
                worker.stop_between_transactions(&self.locks).await
            }
            _ => worker.stop().await,
        }
    }

    /// Removes the marks and keys of `names`.
    pub async fn prune(&self, names: &[&str]) -> Result<()> {
        for name in names {
            let held = self.locks.lock(name).wait(self.patience()).claim(&self.store).await?;
            self.store.prune(held.fence(), self.settings.timeout).await?;
            held.release().await?;
        }
        self.locks.flush().await
    }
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
        None => folder.insert(TempDir::with_prefix("leasehold-demo-").map_err(|error| {
            let message = format!("cannot create a temporary folder ({error}): set TMPDIR");
            Error::new(ErrorKind::Unavailable, message)
        })?),
    };
    *url = Some(format!("sqlite:{}", folder.path().join(file).display()));
    Ok("embedded (a temporary SQLite file)".to_owned())
}
