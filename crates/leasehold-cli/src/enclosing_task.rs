//! How `task run` tells its descendants about the task.

use std::process::Command;
use std::sync::Arc;

use leasehold::{Error, Fence, Fenced, Result, Store, Task};

use crate::settings::Settings;
use crate::urls::UrlVariable;

const TASK: &str = "LEASEHOLD_TASK";
/// A nested `run` may replace `LEASEHOLD_STORE`. The namespace is part of the fence.
const TASK_STORE: UrlVariable = UrlVariable("LEASEHOLD_TASK_STORE");
const TASK_VERSION: &str = "LEASEHOLD_TASK_VERSION";
pub const IDEMPOTENCY_KEY: &str = "LEASEHOLD_IDEMPOTENCY_KEY";

/// Puts `child` into `task`, and out of any step around us.
pub fn export(task: &Task<Arc<dyn Store>>, settings: &Settings, child: &mut Command) -> Result<()> {
    TASK_STORE.export(Some(settings.store_url()?), child);
    child.env(TASK, task.data().fence().to_string()).env_remove(IDEMPOTENCY_KEY);
    child.env(TASK_VERSION, task.version().unwrap_or_default());
    Ok(())
}

/// Joins the run of the nearest `task run` around us.
pub async fn attach(settings: &Settings) -> Result<Task<Arc<dyn Store>>> {
    let text = std::env::var_os(TASK).ok_or_else(|| {
        Error::invalid(format!("{TASK} is not set: run this inside `leasehold task run NAME -- …`"))
    })?;
    let fence: Fence = text.to_string_lossy().parse()?;
    let store = match TASK_STORE.read(None, settings.timeout)? {
        Some(url) => leasehold_connect::store(&url.text)?,
        None => settings.store()?,
    };
    Task::attach(Fenced::attach(store, fence).with_timeout(settings.timeout)).await
}
