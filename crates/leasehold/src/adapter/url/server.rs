//! A URL that may list several hosts, checked and decoded.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::guess::{Guess, guess};
use super::parts::UrlParts;
use super::pasted::pasted_url;
use super::shown::{bad_url, redact, shown_url};
use crate::error::{Error, Result, quoted};

const MAX_PEM_BYTES: u64 = 4 << 20;

/// `SCHEME://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]…][/PATH][?OPTION=VALUE&…]`, decoded.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServerUrl {
    /// In lower case.
    pub scheme: String,
    /// The account, if one is named.
    pub user: Option<String>,
    /// The account's password.
    pub password: Option<String>,
    /// Hosts with their ports. IPv6 addresses have no brackets.
    pub hosts: Vec<(String, Option<u16>)>,
    /// With its leading `/`, or empty.
    pub path: String,
    options: Vec<(String, String)>,
    redacted: String,
}

impl ServerUrl {
    /// Takes `url` apart, after [`pasted_url`].
    ///
    /// # Errors
    /// `Invalid`, naming the URL without its password.
    pub fn parse(url: &str) -> Result<Self> {
        Self::parse_with(url, parse_host)
    }

    /// Like [`parse`](Self::parse), but as in libpq a host may also be empty, or the percent-encoded
    /// folder of a socket.
    ///
    /// # Errors
    /// `Invalid`, naming the URL without its password.
    pub fn parse_with_sockets(url: &str) -> Result<Self> {
        Self::parse_with(url, parse_host_or_socket)
    }

    fn parse_with(url: &str, parse_host: HostParser) -> Result<Self> {
        let url = pasted_url(url)?;
        Self::from_clean(url, parse_host).map_err(|fix| bad_url(url, &fix))
    }

    fn from_clean(url: &str, parse_host: HostParser) -> Result<Self, String> {
        let UrlParts { scheme, account, location, options } =
            UrlParts::split(url).ok_or("start it with SCHEME://")?;
        let account = account.unwrap_or_default();
        if account.contains('?') {
            return Err(
                "percent-encode ? in a password as %3F, and @ in an option as %40".to_owned()
            );
        }
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (hosts, path) = location.split_at(location.find('/').unwrap_or(location.len()));
        let hosts = hosts.split(',').filter(|_| !hosts.is_empty()).map(parse_host);
        let options = options.into_iter().filter(|option| *option != ("", None));
        let options = options.map(|(key, value)| {
            let value = value.ok_or("write each option as NAME=VALUE")?;
            Ok((decode(key)?, decode(value)?))
        });
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            user: Some(decode(user)?).filter(|user| !user.is_empty()),
            password: Some(decode(password)?).filter(|password| !password.is_empty()),
            hosts: hosts.collect::<Result<_, String>>()?,
            path: decode(path)?,
            options: options.collect::<Result<_, String>>()?,
            redacted: redact(url),
        })
    }

    /// An `Invalid` error about this URL. `fix` says what to change.
    pub fn error(&self, fix: &str) -> Error {
        bad_url(&self.redacted, fix)
    }

    /// The URL with another scheme, in quotes and without its password, for a message.
    pub fn shown_with_scheme(&self, scheme: &str) -> String {
        let rest = self.redacted.split_once("://").map_or("", |(_, rest)| rest);
        shown_url(&format!("{scheme}://{rest}"))
    }

    /// The URL without `option`, in quotes and without its password, for a message.
    pub fn shown_without(&self, option: &str) -> String {
        self.shown_edited(option, None, None)
    }

    /// `new_name` replaces the name of the last option `old_name`. `None` removes that option.
    fn shown_edited(&self, old_name: &str, new_name: Option<&str>, scheme: Option<&str>) -> String {
        let Some(mut parts) = UrlParts::split(&self.redacted) else {
            return shown_url(&self.redacted);
        };
        let is_it = |name: &str| decode(name).is_ok_and(|name| name == old_name);
        if let Some(at) = parts.options.iter().rposition(|(name, _)| is_it(name)) {
            let (_, value) = parts.options.remove(at);
            parts.options.splice(at..at, new_name.map(|name| (name, value)));
        }
        parts.scheme = scheme.unwrap_or(parts.scheme);
        shown_url(&parts.join())
    }

    /// The names and values of the options that have not been taken, in their order.
    pub fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.options.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Removes an option and gives its value.
    pub fn take(&mut self, option: &str) -> Option<String> {
        let at = self.options.iter().position(|(key, _)| key == option)?;
        Some(self.options.remove(at).1)
    }

    /// Takes the options `ca`, `cert` and `key`, and reads the files that they name.
    /// `None` unless the scheme is one `with_tls`.
    ///
    /// # Errors
    /// `Invalid` if a file cannot be read, half of an identity is missing, or TLS is off.
    pub fn take_tls(&mut self, with_tls: bool) -> Result<Option<TlsFiles>> {
        let [ca, cert, key] = ["ca", "cert", "key"].map(|option| self.take(option));
        if !with_tls {
            return match ca.or(cert).or(key) {
                Some(_) => Err(self.error("ca, cert and key need the TLS form of the scheme")),
                None => Ok(None),
            };
        }
        let identity = match (cert, key) {
            (Some(cert), Some(key)) => Some((self.read_pem(&cert)?, self.read_pem(&key)?)),
            (None, None) => None,
            _ => return Err(self.error("give both cert and key, or neither")),
        };
        Ok(Some(TlsFiles { ca: ca.map(|path| self.read_pem(&path)).transpose()?, identity }))
    }

    /// Reads the PEM file that an option names.
    ///
    /// # Errors
    /// `Invalid` if it cannot be read, or is not in that form.
    pub fn read_pem(&self, path: &str) -> Result<Vec<u8>> {
        use std::io::Read;
        let mut pem = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_PEM_BYTES).read_to_end(&mut pem))
            .map_err(|error| self.error(&format!("cannot read {}: {error}", quoted(path))))?;
        if !pem.windows(10).any(|window| window == b"-----BEGIN") {
            return Err(self.error(&format!("{} must be a PEM file", quoted(path))));
        }
        Ok(pem)
    }

    /// Refuses the options that nobody took, since a misspelt one may have been meant to protect.
    ///
    /// # Errors
    /// `Invalid`, listing the `known` options and giving the URL to write.
    pub fn refuse_other_options(&self, known: &str) -> Result<()> {
        let Some((name, value)) = self.options.first() else { return Ok(()) };
        let visible = UrlParts::split(&self.redacted).map(|parts| parts.options);
        let is_it = |(it, _): &&(&str, _)| decode(it).is_ok_and(|it| it == *name);
        let copies = visible.iter().flatten().filter(is_it).count();
        if copies == 0 {
            // Its name may be the rest of a password.
            return Err(self.error(&format!(
                "an option after the password is unknown or repeated; \
                 percent-encode & in a password as %26, and use only {known}"
            )));
        }
        let fix = match guess(name, value, &self.scheme, known) {
            _ if copies > 1 => "is repeated; give it once".to_owned(),
            Guess::Misspelt(meant) => {
                format!(
                    "is unknown; write {}, or use {known}",
                    self.shown_edited(name, Some(meant), None)
                )
            }
            Guess::Scheme(scheme) => {
                let to_write = self.shown_edited(name, None, Some(&scheme));
                format!("is unknown, and the scheme turns TLS on; write {to_write}")
            }
            Guess::Protective => format!("is unknown; use {known}"),
            Guess::Harmless => {
                format!("is unknown; write {}, or use {known}", self.shown_without(name))
            }
        };
        Err(self.error(&format!("the option {} {fix}", quoted(name))))
    }
}

impl fmt::Debug for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown_url(&self.redacted))
    }
}

/// Certificates and a key in PEM form.
#[derive(Clone)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The authorities to trust instead of the system's.
    pub ca: Option<Vec<u8>>,
    /// The client's certificate and private key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| "its percent escapes must spell UTF-8".to_owned())
}

type HostParser = fn(&str) -> Result<(String, Option<u16>), String>;

fn parse_host_or_socket(text: &str) -> Result<(String, Option<u16>), String> {
    let (host, port) = text.split_at(text.find(':').unwrap_or(text.len()));
    match decode(host)? {
        host if host.is_empty() || host.starts_with('/') => Ok((host, parse_port(port)?)),
        _ => parse_host(text),
    }
}

fn parse_host(text: &str) -> Result<(String, Option<u16>), String> {
    let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (host, port) = bracketed.unwrap_or(text.split_at(text.find(':').unwrap_or(text.len())));
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    if host.is_empty() || !host.chars().all(plain) {
        return Err("write each host as NAME, NAME:PORT or [IPV6]:PORT".to_owned());
    }
    Ok((host.to_owned(), parse_port(port)?))
}

/// `text` is what follows the host.
fn parse_port(text: &str) -> Result<Option<u16>, String> {
    match text.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port @ 1..) => Ok(Some(port)),
        _ if text.is_empty() => Ok(None),
        _ => Err("a port must be a number from 1 to 65535".to_owned()),
    }
}
