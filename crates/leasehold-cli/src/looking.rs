//! Clients for commands that work on what is there already, and so create no file and no schema.
//!
//! Where nothing is set up they get an empty store in memory, and answer as for any empty one.

use std::sync::Arc;

use leasehold::adapter::{Usage, redact, retry};
use leasehold::{Backend, Locks, MemoryBackend, MemoryStore, Result, Store};

use crate::output;
use crate::settings::Settings;
use crate::urls::Url;

/// A client, and what was found where it points.
pub struct Found<T> {
    pub client: T,
    pub usage: Usage,
}

pub async fn store(settings: &Settings) -> Result<Found<Arc<dyn Store>>> {
    let empty = Found { client: Arc::new(MemoryStore::new()) as _, usage: Usage::NotSetUp };
    if settings.lacks_default_files()? {
        warn_of_no_defaults();
        return Ok(empty);
    }
    let store = settings.store()?;
    let usage =
        retry(settings.timeout, |timeout| store.usage(&settings.namespace, timeout)).await?;
    warn(usage, "store", settings.store_url()?, settings);
    Ok(if usage == Usage::NotSetUp { empty } else { Found { client: store, usage } })
}

pub async fn optional_store(settings: &Settings) -> Result<Option<Found<Arc<dyn Store>>>> {
    if !settings.lacks_default_files()? && settings.optional_store()?.is_none() {
        return Ok(None);
    }
    store(settings).await.map(Some)
}

/// Also says so if there is nothing of ours.
pub async fn locks(settings: &Settings) -> Result<Locks> {
    let Found { client, usage } = find_locks(settings).await?;
    if settings.lacks_default_files()? {
        warn_of_no_defaults();
    } else if usage == Usage::NotSetUp || settings.lock_prefix.is_none() {
        // Under a lock prefix, the locks of other libraries are of interest too.
        warn(usage, "backend", settings.backend_url()?, settings);
    }
    Ok(client)
}

/// For a command that looks at the store, where a backend that is new means no mistake.
pub async fn locks_silently(settings: &Settings) -> Result<Locks> {
    Ok(find_locks(settings).await?.client)
}

async fn find_locks(settings: &Settings) -> Result<Found<Locks>> {
    let empty = Found { client: settings.locks_on(MemoryBackend::new())?, usage: Usage::NotSetUp };
    if settings.lacks_default_files()? {
        return Ok(empty);
    }
    let backend = leasehold_connect::backend(&settings.backend_url()?.text)?;
    match retry(settings.timeout, |timeout| backend.usage(&settings.namespace, timeout)).await? {
        Usage::NotSetUp => Ok(empty),
        usage => Ok(Found { client: settings.locks_on(backend)?, usage }),
    }
}

fn warn(usage: Usage, part: &str, url: &Url, settings: &Settings) {
    let (url, namespace) = (redact(&url.text), settings.namespace.as_str());
    match usage {
        Usage::NotSetUp => {
            output::warn(format_args!(
                "there is nothing of leasehold's in the {part} {url}: check the URL"
            ));
        }
        Usage::Unused => output::warn(format_args!(
            "there is nothing of leasehold's under the namespace {namespace:?} in the {part} {url}: \
             check the URL and the namespace"
        )),
        _ => {}
    }
}

fn warn_of_no_defaults() {
    static SAID: std::sync::Once = std::sync::Once::new();
    SAID.call_once(|| {
        output::say("no --backend given: looking at this user's SQLite files");
        output::warn("there is nothing of leasehold's there");
    });
}
