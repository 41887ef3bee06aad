//! Which backend and store to use: those that were given, or else this user's SQLite files.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use etcetera::BaseStrategy;
use leasehold::{Error, Result};

use super::absolute_url::absolute_url;
use super::url_file;

pub const BACKEND: UrlVariable = UrlVariable("LEASEHOLD_BACKEND");
pub const STORE: UrlVariable = UrlVariable("LEASEHOLD_STORE");

/// Not `Debug`: it may hold a password.
#[derive(Clone)]
pub struct Url {
    pub text: String,
    /// Where a child can read the same URL, which keeps the password out of its environment.
    file: Option<PathBuf>,
}

impl Url {
    fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), file: None }
    }

    /// In a form that names the same server or file in every process.
    fn shareable(self) -> Result<Self> {
        if self.text.to_ascii_lowercase().starts_with("memory:") {
            return Err(Error::invalid("no other process could see \"memory:\": use sqlite:PATH"));
        }
        let text = absolute_url(&self.text)?;
        // A relative path in the file would mean something else after a child's `cd`.
        Ok(Self { file: self.file.filter(|_| text == self.text), text })
    }
}

/// A variable that holds a URL. The one with `_FILE` after its name can name a file instead.
#[derive(Clone, Copy)]
pub struct UrlVariable(pub &'static str);

impl UrlVariable {
    /// The URL from `option`, or else from whichever form of the variable is set.
    pub fn read(self, option: Option<&str>, timeout: Duration) -> Result<Option<Url>> {
        let (name, file_name) = (self.0, self.file_form());
        let (text, path) = (std::env::var_os(name), std::env::var_os(&file_name));
        let is_filled = |value: &Option<OsString>| value.as_ref().is_some_and(|it| !it.is_empty());
        if is_filled(&text) && is_filled(&path) {
            return Err(Error::invalid(format!("both {name} and {file_name} are set: unset one")));
        }
        match (option, text, path) {
            (Some(option), ..) => Ok(Some(Url::new(option))),
            (None, _, Some(path)) if !path.is_empty() => {
                let path = PathBuf::from(path);
                let text = url_file::read(&file_name, &path, timeout)?;
                Ok(Some(Url { text, file: url_file::for_children(&path) }))
            }
            (None, text, empty_path) => {
                let text = text.or(empty_path).map(OsString::into_string).transpose();
                Ok(text.map_err(|_| Error::invalid(format!("{name} is not UTF-8")))?.map(Url::new))
            }
        }
    }

    /// Gives `child` one form of the variable, or neither without a `url`.
    pub fn export(self, url: Option<&Url>, child: &mut Command) {
        child.env_remove(self.0).env_remove(self.file_form());
        match url {
            Some(Url { file: Some(file), .. }) => child.env(self.file_form(), file),
            Some(Url { text, .. }) => child.env(self.0, text),
            None => child,
        };
    }

    fn file_form(self) -> String {
        format!("{}_FILE", self.0)
    }
}

#[derive(Clone)]
pub struct Urls {
    pub backend: Option<Url>,
    pub store: Option<Url>,
}

impl Urls {
    pub fn lack_default_files(&self) -> bool {
        let has_none =
            self.backend.is_none() && self.store.as_ref().is_none_or(|url| url.text.is_empty());
        has_none && !is_in_kubernetes() && state_directory().is_some_and(|folder| !folder.exists())
    }

    /// These with absolute paths, or the default files in place of none. Then `announce` gets their
    /// folder. `options` names the caller's way to give URLs.
    pub fn in_force(self, options: &str, announce: impl FnOnce(&str)) -> Result<Self> {
        // An empty store turns an inherited one off. An empty backend is left for the adapter to
        // refuse: a script's unset variable must not shrink a lock to this host.
        match (self.backend, self.store.filter(|url| !url.text.is_empty())) {
            (None, None) => embedded_urls(options, announce),
            (backend, store) => Ok(Self {
                backend: backend.map(Url::shareable).transpose()?,
                store: store.map(Url::shareable).transpose()?,
            }),
        }
    }
}

fn embedded_urls(options: &str, announce: impl FnOnce(&str)) -> Result<Urls> {
    let refuse = |reason: &str| Error::invalid(format!("{reason}: give {options}"));
    if is_in_kubernetes() {
        return Err(refuse("inside Kubernetes the default SQLite files would cover one pod only"));
    }
    let directory = state_directory().map(PathBuf::into_os_string).map(OsString::into_string);
    let Some(Ok(directory)) = directory else {
        return Err(refuse("this user has no state directory with a UTF-8 path"));
    };
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
    created.map_err(|error| refuse(&format!("cannot create {directory:?} ({error})")))?;
    announce(&directory);
    let url = |file| Url::new(format!("sqlite:{directory}/{file}")).shareable().map(Some);
    Ok(Urls { backend: url("leases.db")?, store: url("data.db")? })
}

fn is_in_kubernetes() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

fn state_directory() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("leasehold"))
}
