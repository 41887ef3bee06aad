//! URLs in messages, which never show a password.

use crate::error::{Error, quoted_up_to};

/// Enough for the URLs that hosting services hand out.
const MAX_SHOWN_CHARS: usize = 400;
/// An option whose name contains one of these holds a secret.
const SECRET_NAMES: [&str; 5] = ["pass", "pwd", "secret", "token", "api_key"];

/// `url` with its password and the values of password-like options replaced by `***`.
/// It errs on the side of hiding, since `url` may be malformed.
pub fn redact(url: &str) -> String {
    let Some((account, place)) = url.rsplit_once('@') else {
        return hide_bad_port(&hide_options(url));
    };
    // After a `:`, a `://` may be part of the password.
    let is_scheme = |text: &str| !text.replacen("jdbc:", "", 1).contains(':');
    let scheme = account.split_once("://").filter(|(scheme, _)| is_scheme(scheme));
    let (scheme, account) =
        scheme.map_or((String::new(), account), |(scheme, rest)| (format!("{scheme}://"), rest));
    if secret_value_at(&scheme).is_some() {
        return hide_options(&scheme);
    }
    if secret_value_at(account).is_some() {
        // The last `@` may lie inside an option's secret.
        return format!("{scheme}***");
    }
    let user = account.split_once(':').map(|(user, _)| format!("{user}:")).unwrap_or_default();
    format!("{scheme}{user}***@{}", hide_options(place))
}

/// What is no number after a host's `:` may be a password, whose `@` was left out or encoded.
fn hide_bad_port(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let hosts = rest.split(['/', '?']).next().unwrap_or_default().split(',');
    let mut ports = hosts.filter_map(|host| Some(host.rsplit(']').next()?.split_once(':')?.1));
    match rest.split_once(':') {
        Some((name, _)) if ports.any(|port| !port.bytes().all(|byte| byte.is_ascii_digit())) => {
            format!("{scheme}://{name}:***")
        }
        _ => url.to_owned(),
    }
}

/// Hides all from the first secret on, since an unescaped `&` may be part of it. A `&…` tells
/// whoever copies the URL that it goes on.
fn hide_options(text: &str) -> String {
    match secret_value_at(text).and_then(|at| text.split_at_checked(at)) {
        Some((shown, hidden)) if hidden.contains('&') => format!("{shown}***&…"),
        Some((shown, _)) => format!("{shown}***"),
        None => text.to_owned(),
    }
}

fn secret_value_at(text: &str) -> Option<usize> {
    let mut end = 0;
    text.split_inclusive(['=', '?', '&']).find_map(|piece| {
        end += piece.len();
        is_secret(piece.strip_suffix('=')?).then_some(end)
    })
}

pub(super) fn is_secret(option: &str) -> bool {
    let name = option.to_ascii_lowercase();
    name == "auth" || SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

/// A URL that holds no secret, in quotes and safe for a terminal.
pub(super) fn shown_url(redacted: &str) -> String {
    quoted_up_to(redacted, MAX_SHOWN_CHARS)
}

/// An `Invalid` error that shows `url` without its password. `fix` says what to change.
pub fn bad_url(url: &str, fix: &str) -> Error {
    let shown = match url.split_once(' ') {
        // It is a command, whose arguments may hold a password.
        Some((first_word, _)) if !first_word.contains(':') => redact(&format!("{first_word} …")),
        _ => redact(url),
    };
    Error::invalid(format!("cannot use the URL {}: {fix}", shown_url(&shown)))
}
