//! Server URLs that may list several hosts, and that never show their password.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result, quoted};

const MAX_PEM_BYTES: u64 = 4 << 20;

/// `url` with its password and the values of password-like options replaced by `***`.
/// It errs on the side of hiding, since `url` may be malformed.
pub fn redact(url: &str) -> String {
    let hide_options = |text: &str| {
        let lower = text.to_ascii_lowercase();
        let secret = lower.find("pass").and_then(|at| Some(at + lower.get(at..)?.find('=')?));
        match secret.and_then(|at| text.get(..=at)) {
            Some(shown) => format!("{shown}***"),
            None => text.to_owned(),
        }
    };
    let Some((account, place)) = url.rsplit_once('@') else { return hide_options(url) };
    let (scheme, account) = account.split_once("://").unwrap_or(("", account));
    let scheme = if scheme.is_empty() { String::new() } else { format!("{scheme}://") };
    if account.to_ascii_lowercase().contains("pass") && account.contains('=') {
        // The last `@` may lie inside an option's secret.
        return format!("{scheme}***");
    }
    let user = account.split_once(':').map(|(user, _)| format!("{user}:")).unwrap_or_default();
    format!("{scheme}{user}***@{}", hide_options(place))
}

/// `SCHEME://[ACCOUNT@]LOCATION[?OPTION&…]`, split but neither checked nor decoded. It is for URLs
/// that are passed on as text; [`ServerUrl`] reads the others. It has no `Debug`, since it holds
/// the password.
#[non_exhaustive]
pub struct UrlParts<'a> {
    /// In the case in which it was written.
    pub scheme: &'a str,
    /// What precedes the last `@`. A URL whose `://` is followed by a path has none.
    pub account: Option<&'a str>,
    /// The hosts and the path.
    pub location: &'a str,
    /// The name of each option, empty ones too, and its value if it has a `=`.
    pub options: Vec<(&'a str, Option<&'a str>)>,
}

impl<'a> UrlParts<'a> {
    /// `None` if `url` has no `://`.
    pub fn split(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (account, rest) = match rest.rsplit_once('@') {
            Some((account, after)) if !rest.starts_with('/') => (Some(account), after),
            _ => (None, rest),
        };
        let (location, query) = split_at_first(rest, '?');
        let options = query.into_iter().flat_map(|query| query.split('&'));
        let options = options.map(|option| split_at_first(option, '=')).collect();
        Some(Self { scheme, account, location, options })
    }
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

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
    shown: String,
}

impl ServerUrl {
    /// Takes `url` apart.
    ///
    /// # Errors
    /// `Invalid`, naming the URL without its password.
    pub fn parse(url: &str) -> Result<Self> {
        let shown = quoted(&redact(url));
        Self::parse_shown(url, shown.clone()).map_err(|fault| bad_url(&shown, &fault))
    }

    fn parse_shown(url: &str, shown: String) -> Result<Self, String> {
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
            shown,
        })
    }

    /// An `Invalid` error about this URL. `fix` says what to change.
    pub fn error(&self, fix: &str) -> Error {
        bad_url(&self.shown, fix)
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

    fn read_pem(&self, path: &str) -> Result<Vec<u8>> {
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
    /// `Invalid`, listing the `known` options.
    pub fn refuse_other_options(&self, known: &str) -> Result<()> {
        let Some((key, _)) = self.options.first() else { return Ok(()) };
        Err(self.error(&format!("the option {} is unknown or repeated; use {known}", quoted(key))))
    }
}

impl fmt::Debug for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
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

fn bad_url(shown: &str, fix: &str) -> Error {
    Error::invalid(format!("cannot use the URL {shown}: {fix}"))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| "its percent escapes must spell UTF-8".to_owned())
}

fn parse_host(text: &str) -> Result<(String, Option<u16>), String> {
    let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (host, port) = bracketed.unwrap_or(text.split_at(text.find(':').unwrap_or(text.len())));
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    if host.is_empty() || !host.chars().all(plain) {
        return Err("write each host as NAME, NAME:PORT or [IPV6]:PORT".to_owned());
    }
    if port.is_empty() {
        return Ok((host.to_owned(), None));
    }
    match port.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port @ 1..) => Ok((host.to_owned(), Some(port))),
        _ => Err("a port must be a number from 1 to 65535".to_owned()),
    }
}
