//! Options behind the wrong separator. Taken for part of a value, they would be ignored, and a
//! password among them would be shown.

use super::parts::UrlParts;
use super::shown::is_secret;

/// A `;` or a space is common within a value, so it counts as a slip only before one of these.
const PROTECTIVE: [&str; 7] =
    ["password", "pwd", "replicas", "ssl", "sslmode", "sslpassword", "sslrootcert"];

/// `url` with `?` before its first option and `&` before the others, unless it is so already.
pub(super) fn mend(url: &str) -> Option<String> {
    let mut parts = UrlParts::split(url)?;
    let written = std::mem::take(&mut parts.options);
    let count = written.len();
    parts.location = move_options(parts.location, &mut parts.options);
    for (name, value) in written {
        let mut within = Vec::new();
        let value =
            value.map(|it| if is_secret(name) { it } else { move_options(it, &mut within) });
        parts.options.push((name, value));
        parts.options.append(&mut within);
    }
    (parts.options.len() > count).then(|| parts.join())
}

/// Adds the options at the end of `text` to `options`, and gives what precedes them.
fn move_options<'a>(text: &'a str, options: &mut Vec<(&'a str, Option<&'a str>)>) -> &'a str {
    let is_slip = |separator: &char| {
        let mut names = text.split(*separator).skip(1).filter_map(option_name);
        names.any(|name| {
            matches!(separator, '?' | '&') || PROTECTIVE.contains(&&*name.to_ascii_lowercase())
        })
    };
    let Some(separator) = ['?', '&', ';', ' '].into_iter().find(is_slip) else { return text };
    let mut rest = text;
    let mut found = Vec::new();
    for (at, _) in text.rmatch_indices(separator) {
        let (before, option) = rest.split_at(at);
        let option = option.trim_start_matches(separator);
        if option_name(option).is_some() {
            found.extend(option.split_once('=').map(|(name, value)| (name, Some(value))));
            rest = before;
        }
    }
    options.extend(found.into_iter().rev());
    rest
}

/// `NAME`, if `text` starts with `NAME=`.
fn option_name(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic() && c != '_')?);
    (!name.is_empty() && rest.starts_with('=')).then_some(name)
}
