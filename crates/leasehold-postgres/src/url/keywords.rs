//! libpq's other form, `host=db dbname=app`, for which we give the URL to write.

use leasehold::adapter::quoted;
use leasehold::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b',').remove(b'/');

/// An error if `text` has that form. It does not quote `text`, which may hold a password anywhere.
pub(super) fn refuse(text: &str) -> Result<()> {
    let text = text.trim().trim_matches('"');
    let Some((first, _)) = text.split_once('=') else { return Ok(()) };
    if !first.trim().chars().all(|c| c.is_ascii_alphanumeric() || "_ ".contains(c)) {
        return Ok(());
    }
    // Npgsql's form looks alike, but its settings end at semicolons.
    let url = Some(text).filter(|text| !text.contains(';')).and_then(to_url);
    Err(Error::invalid(format!(
        "cannot use a list of PostgreSQL keywords such as host=…: write it as the URL {}",
        quoted(url.as_deref().unwrap_or("postgres://USER:PASSWORD@HOST:PORT/DATABASE"))
    )))
}

fn to_url(text: &str) -> Option<String> {
    let mut settings = settings(text)?;
    let mut take = |name: &str, fits: fn(&str) -> bool| {
        let at = settings.iter().position(|(it, value)| *it == name && fits(value))?;
        Some(settings.remove(at).1)
    };
    let password = take("password", |_| true).map_or("", |_| ":***");
    let user = take("user", |_| true).unwrap_or_default();
    let at = if user.is_empty() && password.is_empty() { "" } else { "@" };
    let host = take("host", |host| !host.contains(['/', ',', '%']));
    let port = host.as_ref().and_then(|_| take("port", |_| true)).map(|port| format!(":{port}"));
    let database = take("dbname", |_| true).unwrap_or_default();
    let mut url = format!(
        "postgres://{user}{password}{at}{}{}/{database}",
        host.unwrap_or_default(),
        port.unwrap_or_default()
    );
    for (place, (name, value)) in settings.iter().enumerate() {
        let is_secret = ["pass", "secret", "_key"].iter().any(|word| name.contains(word));
        let value = if is_secret { "***" } else { value };
        url += &format!("{}{name}={value}", if place == 0 { '?' } else { '&' });
    }
    Some(url)
}

/// With percent-encoded values. `None` if `text` is malformed.
fn settings(mut text: &str) -> Option<Vec<(&str, String)>> {
    let mut settings = Vec::new();
    while !text.is_empty() {
        let (name, rest) = text.split_once('=')?;
        let (name, rest) = (name.trim(), rest.trim_start());
        if !name.chars().all(|c| c.is_ascii_lowercase() || c == '_') {
            return None;
        }
        let is_quoted = rest.starts_with('\'');
        let mut characters = rest.strip_prefix('\'').unwrap_or(rest).chars();
        let mut value = String::new();
        loop {
            match (characters.next(), is_quoted) {
                (Some('\\'), _) => value.extend(characters.next()),
                (Some('\''), true) | (None, false) => break,
                (Some(space), false) if space.is_whitespace() => break,
                (character, _) => value.push(character?),
            }
        }
        // After an empty value, the next setting is taken for one.
        if value.contains("password=") {
            return None;
        }
        settings.push((name, utf8_percent_encode(&value, ESCAPED).to_string()));
        text = characters.as_str().trim_start();
    }
    Some(settings)
}
