//! What people paste in place of a URL, and the URL that they meant.

use super::separators;
use super::shown::{bad_url, redact, shown_url};
use crate::error::Result;

const QUOTES: [char; 9] = ['"', '\'', '`', '“', '”', '‘', '’', '<', '>'];

/// `text` without the white space around it. The end of `sqlite:PATH` stays as it is, since a
/// file's name may end in anything.
///
/// # Errors
/// `Invalid`, with the URL to write, for a URL in quotes or inside a command, a JDBC or HTTP URL,
/// an address without a scheme, and an option behind the wrong separator.
pub fn pasted_url(text: &str) -> Result<&str> {
    let url = text.trim_start_matches(is_blank);
    if strip_scheme(url, "sqlite:").is_some() {
        return Ok(url);
    }
    let url = url.trim_end_matches(is_blank);
    let mut causes = Vec::new();
    let mut meant = url.to_owned();
    for mend in [without_wrapping, without_jdbc, without_http, with_scheme, with_separators] {
        if let Some((cause, mended)) = mend(&meant) {
            causes.push(cause);
            meant = mended;
        }
    }
    if causes.is_empty() {
        return Ok(url);
    }
    Err(bad_url(url, &format!("{}; write {}", causes.join(", and "), shown_url(&redact(&meant)))))
}

/// Editors and web pages add the last two.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}' || c == '\u{200b}'
}

fn strip_scheme<'a>(url: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = url.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

/// The cause, and the text without it.
type Mended = Option<(&'static str, String)>;

/// `"URL"`, `NAME=URL`, `psql 'URL'`, `redis-cli --tls -u URL`.
fn without_wrapping(text: &str) -> Mended {
    let scheme_end = text.find(':')?;
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
    let before = text.get(..scheme_end)?.trim_end_matches(is_in_scheme);
    let url = text.get(before.len()..)?;
    if !before.is_empty() && before.chars().all(|c| QUOTES.contains(&c) || c == '\\') {
        let url = url.trim_end_matches(|c| QUOTES.contains(&c) || c == '\\');
        return Some(("it is in quotes", url.to_owned()));
    }
    let is_url = url.contains("://") || strip_scheme(url, "sqlite:").is_some();
    if !is_url || !before.trim_end_matches(QUOTES).ends_with([' ', '=']) {
        return None;
    }
    let url = url.split(is_blank).next()?.trim_end_matches(QUOTES);
    let url = match strip_scheme(url, "redis://") {
        Some(rest) if text.contains(" --tls") => format!("rediss://{rest}"),
        _ => url.to_owned(),
    };
    Some(("other text stands before the URL", url))
}

fn without_jdbc(text: &str) -> Mended {
    let mut url = strip_scheme(text, "jdbc:")?.to_owned();
    if url.starts_with("postgres") {
        // For JDBC this option also checks the certificate and the host's name.
        url = url
            .replace("?ssl=true", "?sslmode=verify-full")
            .replace("&ssl=true", "&sslmode=verify-full");
    }
    Some(("it is a JDBC URL", url))
}

/// etcd's own tools take `http://A:2379,http://B:2379`.
fn without_http(text: &str) -> Mended {
    let (tls, rest) = match strip_scheme(text, "http://") {
        Some(rest) => (false, rest),
        None => (true, strip_scheme(text, "https://")?),
    };
    let mut hosts = rest.replace(",http://", ",").replace(",https://", ",");
    if let Some((account, _)) = rest.split_once('@') {
        hosts = hosts.replace(&format!(",{account}@"), ",");
    }
    let scheme = match (scheme_for_port(&hosts).unwrap_or("etcd"), tls) {
        ("etcd", true) => "etcds",
        ("redis", true) => "rediss",
        (scheme, _) => scheme,
    };
    let cause =
        "its scheme must name the kind of server (etcd, redis, postgres or mysql), not HTTP";
    Some((cause, format!("{scheme}://{hosts}")))
}

/// `HOST:PORT`, and Azure's `HOST:PORT,password=…,ssl=True`.
fn with_scheme(text: &str) -> Mended {
    if text.contains("://") || strip_scheme(text, "sqlite:").is_some() {
        return None;
    }
    // The settings begin at the last comma before the first `=`.
    let settings_at = text.split_once('=').and_then(|(before, _)| before.rfind(','));
    let (address, settings) =
        text.split_at(settings_at.filter(|_| !text.contains('?')).unwrap_or(text.len()));
    first_port(address)?;
    let settings = settings.to_ascii_lowercase();
    let account = if settings.contains(",password=") { ":_@" } else { "" };
    let url = match scheme_for_port(address) {
        _ if settings.contains(",ssl=true") => format!("rediss://{account}{address}"),
        _ if !settings.is_empty() => format!("redis://{account}{address}"),
        Some(scheme) => format!("{scheme}://{address}"),
        None => {
            let cause = "it lacks a scheme (redis://, etcd://, postgres:// or mysql://)";
            return Some((cause, format!("SCHEME://{address}")));
        }
    };
    Some(("it lacks a scheme", url))
}

fn with_separators(text: &str) -> Mended {
    let cause = "the first option must follow ? and the others & \
        (within a value, percent-encode the separator)";
    Some((cause, separators::mend(text)?))
}

fn first_port(address: &str) -> Option<u16> {
    let hosts = address.rsplit('@').next()?;
    let (host, port) = hosts.split([',', '/', '?']).next()?.rsplit_once(':')?;
    port.parse().ok().filter(|_| !host.is_empty() && !host.contains(' '))
}

fn scheme_for_port(address: &str) -> Option<&'static str> {
    match first_port(address)? {
        2379 => Some("etcd"),
        3306 => Some("mysql"),
        5432 | 6432 => Some("postgres"),
        6379 => Some("redis"),
        6380 => Some("rediss"),
        _ => None,
    }
}
