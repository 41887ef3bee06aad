//! The `Tasks` client that the task commands, `check` and `prune` work with.

use std::sync::Arc;

use leasehold::adapter::Usage;
use leasehold::{MemoryBackend, Result, Store};

use crate::holding::let_go;
use crate::looking::{self, Found};
use crate::settings::Settings;

pub type Tasks = leasehold::Tasks<Arc<dyn Store>>;
pub type Task = leasehold::Task<Arc<dyn Store>>;

/// Runs `work`, and then sees to it that no lock stays taken.
pub async fn with_tasks<T>(
    settings: &Settings,
    work: impl AsyncFnOnce(&Tasks) -> Result<T>,
) -> Result<T> {
    let locks = settings.locks()?;
    let result = work(&Tasks::new(locks.clone(), settings.store()?)).await;
    let_go(&locks, None).await;
    result
}

/// [`with_tasks`] for changes to tasks that exist, which a mistyped store is not set up for.
pub async fn with_existing_tasks<T>(
    settings: &Settings,
    work: impl AsyncFnOnce(&Tasks) -> Result<T>,
) -> Result<T> {
    // A missing backend is reported before the store is asked.
    if !settings.lacks_default_files()? {
        settings.locks()?;
    }
    let Found { client: store, usage } = looking::store(settings).await?;
    let locks = match usage {
        Usage::NotSetUp => settings.locks_on(MemoryBackend::new())?,
        _ => settings.locks()?,
    };
    let result = work(&Tasks::new(locks.clone(), store)).await;
    let_go(&locks, None).await;
    result
}

/// For commands that only look.
pub async fn to_look_at(settings: &Settings) -> Result<Tasks> {
    let (locks, store) =
        tokio::try_join!(looking::locks_silently(settings), looking::store(settings))?;
    Ok(Tasks::new(locks, store.client))
}

/// For `send` and `wait`, which take no lock and so need no backend.
pub async fn without_locks(settings: &Settings) -> Result<Tasks> {
    Ok(Tasks::new(settings.locks_on(MemoryBackend::new())?, looking::store(settings).await?.client))
}
