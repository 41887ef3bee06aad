//! The options that every command takes, and the clients and variables that follow from them.

use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::{ArgAction, Args};
use leasehold::adapter::redact;
use leasehold::{Backend, Error, Fence, Fenced, Locks, Namespace, Result, Store};
use leasehold_connect::settings::{LOCK_PREFIX, NAMESPACE, TIMEOUT, parse_timeout};

use crate::logging::{LOG_FORMAT, LogFormat};
use crate::output;
use crate::urls::{BACKEND, STORE, Url, UrlVariable, Urls};

const FENCE: &str = "LEASEHOLD_FENCE";

/// Not `Debug`: the URLs may hold passwords.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options", about = None, long_about = None)]
pub struct Settings {
    /// Where leases are granted: redis://…, etcd://…, postgres://… or sqlite:PATH
    /// [env: LEASEHOLD_BACKEND, or a file named by LEASEHOLD_BACKEND_FILE]
    #[arg(long, global = true, value_name = "URL")]
    pub backend: Option<String>,

    /// Where fences are enforced and data is kept
    /// [env: LEASEHOLD_STORE, or a file named by LEASEHOLD_STORE_FILE]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,

    /// Keeps these locks and their data apart from other applications'
    #[arg(long, global = true, value_name = "NS", env = NAMESPACE, hide_env_values = true)]
    #[arg(default_value = "leasehold", value_parser = Namespace::new)]
    pub namespace: Namespace,

    /// What lock keys start with; may be empty [default: NS/lock/]
    #[arg(long, global = true, value_name = "P", env = LOCK_PREFIX, hide_env_values = true)]
    pub lock_prefix: Option<String>,

    /// How long one operation may try an unreachable server
    #[arg(long, global = true, value_name = "D", env = TIMEOUT, hide_env_values = true)]
    #[arg(default_value = "5s", value_parser = parse_timeout, allow_hyphen_values = true)]
    pub timeout: Duration,

    /// Log to stderr; repeat for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// The form of messages and logs on stderr; json is one object a line
    #[arg(long, global = true, value_name = "FORMAT", env = LOG_FORMAT, hide_env_values = true)]
    #[arg(default_value = "text")]
    pub log_format: LogFormat,

    #[arg(skip)]
    given_urls: OnceLock<Result<Urls>>,

    #[arg(skip)]
    urls: OnceLock<Result<Urls>>,
}

impl Settings {
    /// A client of the backend. Nothing is sent.
    pub fn locks(&self) -> Result<Locks> {
        self.locks_on(leasehold_connect::backend(&self.backend_url()?.text)?)
    }

    /// The same on another backend.
    pub fn locks_on(&self, backend: impl Backend) -> Result<Locks> {
        let builder =
            Locks::builder(backend).namespace(self.namespace.as_str()).timeout(self.timeout);
        match &self.lock_prefix {
            Some(prefix) => builder.lock_prefix(prefix).build(),
            None => builder.build(),
        }
    }

    /// A client of the store, if there is one. Nothing is sent.
    pub fn optional_store(&self) -> Result<Option<Arc<dyn Store>>> {
        self.urls()?.store.as_ref().map(|url| leasehold_connect::store(&url.text)).transpose()
    }

    /// A client of the backend, if there is one.
    pub fn optional_locks(&self) -> Result<Option<Locks>> {
        self.urls()?.backend.as_ref().map(|_| self.locks()).transpose()
    }

    /// A client of the store, for commands that need one.
    pub fn store(&self) -> Result<Arc<dyn Store>> {
        leasehold_connect::store(&self.store_url()?.text)
    }

    /// It may hold a password.
    pub fn backend_url(&self) -> Result<&Url> {
        self.urls()?.backend.as_ref().ok_or_else(|| missing("backend", BACKEND))
    }

    /// The store's URL, for commands that need one. It may hold a password.
    pub fn store_url(&self) -> Result<&Url> {
        self.urls()?.store.as_ref().ok_or_else(|| missing("store", STORE))
    }

    /// The store under the fence that an enclosing `run` has claimed.
    pub fn fenced(&self) -> Result<Fenced<Arc<dyn Store>>> {
        let text = std::env::var_os(FENCE).ok_or_else(|| {
            Error::invalid(format!(
                "{FENCE} is not set: run this inside `leasehold run NAME -- …`, \
                 or look from outside with `leasehold get --name NAME KEY`"
            ))
        })?;
        let fence: Fence = text.to_string_lossy().parse()?;
        Ok(Fenced::attach(self.store()?, fence).with_timeout(self.timeout))
    }

    /// Gives `child` the settings in force, in place of inherited ones.
    pub fn export(&self, child: &mut Command) -> Result<()> {
        let Urls { backend, store } = self.urls()?;
        BACKEND.export(backend.as_ref(), child);
        STORE.export(store.as_ref(), child);
        for (variable, value) in [
            (LOG_FORMAT, (self.log_format == LogFormat::Json).then(|| "json".to_owned())),
            (NAMESPACE, Some(self.namespace.to_string())),
            // The default is left unset, so that it follows a nested command's namespace.
            (LOCK_PREFIX, self.lock_prefix.clone()),
            (TIMEOUT, Some(humantime::format_duration(self.timeout).to_string().replace(' ', ""))),
        ] {
            match value {
                Some(value) => child.env(variable, value),
                None => child.env_remove(variable),
            };
        }
        Ok(())
    }

    /// The URLs that options, variables or files give, before any default.
    pub fn given_urls(&self) -> Result<Urls> {
        // A file may be a pipe, which can be read once.
        let read = || {
            Ok(Urls {
                backend: BACKEND.read(self.backend.as_deref(), self.timeout)?,
                store: STORE.read(self.store.as_deref(), self.timeout)?,
            })
        };
        self.given_urls.get_or_init(read).clone()
    }

    /// Whether the default files apply, and their folder has yet to be made.
    pub fn lacks_default_files(&self) -> Result<bool> {
        Ok(self.given_urls()?.lack_default_files())
    }

    /// The options that point a later command at the same data, unless variables do. A URL that holds a
    /// password has stars in its place.
    pub fn typed_options(&self) -> Vec<String> {
        let unless_inherited = |variable, value: Option<&str>, default: Option<&str>| {
            let inherited = std::env::var(variable).ok();
            value.filter(|_| value != inherited.as_deref().or(default)).map(str::to_owned)
        };
        let default = Namespace::default();
        let options = [
            ("--backend", self.backend.as_deref().map(redact)),
            ("--store", self.store.as_deref().map(redact)),
            (
                "--namespace",
                unless_inherited(NAMESPACE, Some(self.namespace.as_str()), Some(default.as_str())),
            ),
            ("--lock-prefix", unless_inherited(LOCK_PREFIX, self.lock_prefix.as_deref(), None)),
        ];
        let given =
            options.into_iter().filter_map(|(option, value)| Some([option.to_owned(), value?]));
        given.flatten().collect()
    }

    fn urls(&self) -> Result<&Urls> {
        let announce = |folder: &str| {
            output::say(format_args!(
                "no --backend given: using SQLite in {folder}, so this lock covers this host only"
            ));
        };
        let choose = || self.given_urls()?.in_force("--backend and --store", announce);
        self.urls.get_or_init(choose).as_ref().map_err(Error::clone)
    }
}

/// Tells `child` which acquisition it works under.
pub fn export_fence(fence: &Fence, child: &mut Command) {
    child.env("LEASEHOLD_NAME", fence.name().base());
    child.env("LEASEHOLD_TOKEN", fence.token().to_string());
    child.env(FENCE, fence.to_string());
}

fn missing(option: &str, UrlVariable(variable): UrlVariable) -> Error {
    Error::invalid(format!(
        "this command needs a {option}: give --{option} URL, or set {variable} or {variable}_FILE"
    ))
}
