//! A URL's options, with the environment variables that stand in for them.

use std::time::Duration;

use leasehold::adapter::{ServerUrl, quoted};
use leasehold::{Error, Result};

/// The variable for each option. The driver reads those for the account and the database.
const VARIABLES: [(&str, &str); 22] = [
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// Options that protect or identify the connection in a way that we cannot, and what to do instead.
const REFUSED: [(&str, &str); 7] = [
    ("passfile", "name the file in PGPASSFILE"),
    ("replication", "a store needs an ordinary session"),
    ("requirepeer", "the owner of a socket is not checked"),
    ("service", "service files are not read, so put the service's settings in the URL"),
    ("sslcrldir", "put the revocation lists in one file, and name it in sslcrl"),
    ("sslidentity", "give the certificate and key as PEM files, in sslcert and sslkey"),
    ("sslpassword", "decrypt the key with `openssl pkey`"),
];

/// Options of libpq and of other clients that protect nothing, and have no bearing on a store.
const IGNORED: [&str; 18] = [
    "client_encoding",
    "encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "load_balance_hosts",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "max_protocol_version",
    "prepared_statement_cache_size",
    "prepared_statements",
    "reconnect",
    "socket_timeout",
    "sslcompression",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    "workaround",
];

const MAIN_OPTIONS: &str = "sslmode, sslrootcert, sslcert, sslkey, sslcrl, channel_binding, \
    require_auth, connect_timeout, target_session_attrs, host, hostaddr, port, user, password, \
    dbname, application_name or options";

/// The options that have not been read yet.
pub(super) struct Options {
    left: ServerUrl,
    written: Vec<String>,
}

impl Options {
    pub(super) fn new(url: ServerUrl) -> Self {
        Self { written: url.options().map(|(name, _)| name.to_owned()).collect(), left: url }
    }

    pub(super) fn url(&self) -> &ServerUrl {
        &self.left
    }

    pub(super) fn is_written(&self, name: &str) -> bool {
        self.written.iter().any(|written| written == name)
    }

    /// The last value, unless it is empty.
    pub(super) fn in_url(&mut self, name: &str) -> Option<String> {
        std::iter::from_fn(|| self.left.take(name)).last().filter(|value| !value.is_empty())
    }

    /// From the URL, or else from the environment.
    pub(super) fn get(&mut self, name: &str) -> Option<String> {
        if self.is_written(name) {
            return self.in_url(name);
        }
        std::env::var(variable(name)?).ok().filter(|value| !value.is_empty())
    }

    /// In their order, with repetitions.
    pub(super) fn take_all(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        let names = self.written.iter().filter(|name| wanted(name));
        names.filter_map(|name| Some((name.clone(), self.left.take(name)?))).collect()
    }

    pub(super) fn choice<'a>(&mut self, name: &str, among: &[&'a str]) -> Result<Option<&'a str>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let found = among.iter().find(|choice| choice.eq_ignore_ascii_case(&value));
        let fix = || format!("one of {}", among.join(", "));
        found.map(|choice| Some(*choice)).ok_or_else(|| self.bad_value(name, &value, &fix()))
    }

    pub(super) fn number(&mut self, name: &str) -> Result<Option<i32>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        value.trim().parse().map(Some).map_err(|_| self.bad_value(name, &value, "a whole number"))
    }

    /// As in libpq, zero and below stand for the default.
    pub(super) fn positive(&mut self, name: &str) -> Result<Option<u32>> {
        Ok(self.number(name)?.filter(|number| *number > 0).map(i32::unsigned_abs))
    }

    pub(super) fn seconds(&mut self, name: &str) -> Result<Option<Duration>> {
        Ok(self.positive(name)?.map(|seconds| Duration::from_secs(seconds.into())))
    }

    pub(super) fn refuse_what_cannot_be_honoured(&mut self) -> Result<()> {
        for (name, reason) in REFUSED {
            // A URL that has its own sslmode loses no protection without the shell's service.
            let is_moot = name == "service" && !self.is_written(name) && self.is_written("sslmode");
            if self.get(name).is_some() && !is_moot {
                return Err(self.refuse(name, reason));
            }
        }
        match self.choice("gssencmode", &["disable", "prefer", "require"])? {
            Some("require") => Err(self.refuse("gssencmode", "use TLS, with sslmode=verify-full")),
            _ => Ok(()),
        }
    }

    pub(super) fn refuse_unknown(mut self) -> Result<()> {
        self.take_all(|name| IGNORED.contains(&name));
        self.left.refuse_other_options(MAIN_OPTIONS)
    }

    /// For an option that cannot be honoured.
    pub(super) fn refuse(&self, name: &str, reason: &str) -> Error {
        let without = match variable(name) {
            Some(variable) if !self.is_written(name) => format!("unset {variable}"),
            _ => format!("write {}", self.left.shown_without(name)),
        };
        self.error(&format!("its {name} cannot be honoured: {reason}. To do without it, {without}"))
    }

    pub(super) fn error(&self, fix: &str) -> Error {
        self.left.error(fix)
    }

    /// Where the option's value has come from.
    fn source<'a>(&self, name: &'a str) -> &'a str {
        variable(name).filter(|_| !self.is_written(name)).unwrap_or(name)
    }

    fn bad_value(&self, name: &str, value: &str, allowed: &str) -> Error {
        self.error(&format!("{} must be {allowed}, not {}", self.source(name), quoted(value)))
    }
}

fn variable(option: &str) -> Option<&'static str> {
    VARIABLES.iter().find(|(name, _)| *name == option).map(|(_, variable)| *variable)
}
