//! Which backend and store to use: those that were given, or else this user's SQLite files.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use etcetera::BaseStrategy;
use leasehold::{Error, Result};

use crate::absolute_url::absolute_url;
use crate::output;

/// The URLs in force, with absolute paths.
#[derive(Clone)]
pub struct Urls {
    pub backend: Option<String>,
    pub store: Option<String>,
}

impl Urls {
    pub fn choose(backend: Option<&str>, store: Option<&str>) -> Result<Self> {
        // An empty store turns an inherited one off. An empty backend is left for the adapter to
        // refuse: a script's unset variable must not shrink a lock to this host.
        match (backend, store.filter(|url| !url.is_empty())) {
            (None, None) => embedded_urls(),
            (backend, store) => Ok(Self {
                backend: backend.map(shareable).transpose()?,
                store: store.map(shareable).transpose()?,
            }),
        }
    }
}

/// `url` in a form that names the same server or file in every process.
fn shareable(url: &str) -> Result<String> {
    if url.to_ascii_lowercase().starts_with("memory:") {
        return Err(Error::invalid("no other process could see \"memory:\": use sqlite:PATH"));
    }
    absolute_url(url)
}

fn embedded_urls() -> Result<Urls> {
    let refuse = |reason: &str| Error::invalid(format!("{reason}: give --backend and --store"));
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty()) {
        return Err(refuse("inside Kubernetes the default SQLite files would cover one pod only"));
    }
    let directory = state_directory().map(PathBuf::into_os_string).map(OsString::into_string);
    let Some(Ok(directory)) = directory else {
        return Err(refuse("this user has no state directory with a UTF-8 path"));
    };
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
    created.map_err(|error| refuse(&format!("cannot create {directory:?} ({error})")))?;
    output::say(format_args!(
        "no --backend given: using SQLite in {directory}, so this lock covers this host only"
    ));
    let url = |file| absolute_url(&format!("sqlite:{directory}/{file}")).map(Some);
    Ok(Urls { backend: url("leases.db")?, store: url("data.db")? })
}

fn state_directory() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("leasehold"))
}
