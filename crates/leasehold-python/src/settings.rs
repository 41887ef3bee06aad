//! A client's arguments, completed from the variables and defaults that the command has.

use std::env::VarError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use leasehold::{Error, Locks, LocksBuilder, Result, Store};
use leasehold_connect::settings::urls::{BACKEND, STORE, Urls};
use leasehold_connect::settings::{LOCK_PREFIX, NAMESPACE, TIMEOUT, parse_timeout};
use parking_lot::Mutex;
use pyo3::FromPyObject;

use crate::convert::{duration, set};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Each with the process that has opened it. Locked only under the GIL.
static SQLITE_FILES: Mutex<Vec<(PathBuf, u32)>> = Mutex::new(Vec::new());

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    backend: Option<String>,
    store: Option<String>,
    namespace: Option<String>,
    lock_prefix: Option<String>,
    timeout: Option<f64>,
    ttl: Option<f64>,
    label: Option<String>,
}

/// Not `Debug`: the URLs may hold passwords.
pub struct Settings {
    pub backend: String,
    pub store: Option<String>,
    /// Where the SQLite files are, if no URL was given.
    pub default_folder: Option<String>,
    namespace: Option<String>,
    lock_prefix: Option<String>,
    timeout: Duration,
    ttl: Option<Duration>,
    label: Option<String>,
}

#[derive(Clone)]
pub struct Connection {
    pub locks: Locks,
    pub store: Option<Arc<dyn Store>>,
}

impl Connection {
    pub fn store(&self) -> Result<&Arc<dyn Store>> {
        self.store.as_ref().ok_or_else(|| missing("store", STORE.0))
    }
}

impl Settings {
    pub fn new(given: Arguments) -> Result<Self> {
        let timeout = match given.timeout {
            Some(seconds) => duration(seconds),
            None => variable(TIMEOUT)?
                .map_or(Ok(DEFAULT_TIMEOUT), |text| parse_timeout(&text))
                .map_err(|fault| Error::invalid(format!("{TIMEOUT} is wrong: {fault}")))?,
        };
        let urls = Urls {
            backend: BACKEND.read(given.backend.as_deref(), timeout)?,
            store: STORE.read(given.store.as_deref(), timeout)?,
        };
        let mut default_folder = None;
        let announce = |folder: &str| default_folder = Some(folder.to_owned());
        let urls = urls.in_force("backend= and store=", announce)?;
        let or_variable = |given: Option<String>, name| match given {
            Some(given) => Ok(Some(given)),
            None => variable(name),
        };
        Ok(Self {
            backend: urls.backend.ok_or_else(|| missing("backend", BACKEND.0))?.text,
            store: urls.store.map(|url| url.text),
            default_folder,
            namespace: or_variable(given.namespace, NAMESPACE)?,
            lock_prefix: or_variable(given.lock_prefix, LOCK_PREFIX)?,
            timeout,
            ttl: given.ttl.map(duration),
            label: given.label,
        })
    }

    /// Nothing is sent, and no file is opened.
    pub fn connection(&self) -> Result<Connection> {
        let locks =
            Locks::builder(leasehold_connect::backend(&self.backend)?).timeout(self.timeout);
        let locks = set(locks, self.namespace.as_deref(), LocksBuilder::namespace);
        let locks = set(locks, self.lock_prefix.as_deref(), LocksBuilder::lock_prefix);
        let locks = set(locks, self.ttl, LocksBuilder::ttl);
        let locks = set(locks, self.label.as_deref(), LocksBuilder::label).build()?;
        let store = self.store.as_deref().map(leasehold_connect::store).transpose()?;
        Ok(Connection { locks, store })
    }

    /// A forked child inherits SQLite's belief that it has a file's locks, but not the locks. Its writes
    /// could then be lost.
    pub fn reserve_files(&self) -> Result<()> {
        let urls = [Some(&self.backend), self.store.as_ref()].into_iter().flatten();
        let (mut files, us) = (SQLITE_FILES.lock(), std::process::id());
        for path in urls.filter_map(|url| sqlite_path(url)) {
            let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
            match files.iter().find(|(known, _)| resolved(known) == resolved(path)) {
                None => files.push((path.to_owned(), us)),
                Some((_, opener)) if *opener == us => {}
                Some(_) => {
                    return Err(Error::invalid(format!(
                        "the SQLite file {path:?} was in use before this process was forked, which \
                         SQLite does not allow: fork before the first lock, use multiprocessing's \
                         \"spawn\" or \"forkserver\", or use a server"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn sqlite_path(url: &str) -> Option<&Path> {
    let (scheme, path) = url.split_once(':')?;
    scheme.eq_ignore_ascii_case("sqlite").then_some(Path::new(path))
}

fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Ok(text) => Ok(Some(text)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::invalid(format!("{name} is not UTF-8"))),
    }
}

fn missing(argument: &str, variable: &str) -> Error {
    Error::invalid(format!(
        "this needs a {argument}: give connect({argument}=URL), or set {variable} or {variable}_FILE"
    ))
}
