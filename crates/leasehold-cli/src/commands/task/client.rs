//! The `Tasks` client that the task commands and `prune` work with.

use std::sync::Arc;

use leasehold::{Locks, MemoryBackend, Result, Store};

use crate::holding::let_go;
use crate::settings::Settings;

pub type Tasks = leasehold::Tasks<Arc<dyn Store>>;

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

/// For `send` and `wait`, which take no lock and so need no backend.
pub fn without_locks(settings: &Settings) -> Result<Tasks> {
    let locks = Locks::builder(MemoryBackend::new()).namespace(settings.namespace.as_str());
    Ok(Tasks::new(locks.timeout(settings.timeout).build()?, settings.store()?))
}
