//! Where the parts of a URL begin and end.

/// `SCHEME://[ACCOUNT@]LOCATION[?OPTION&…]`, split but neither checked nor decoded. It is for URLs
/// that are passed on as text; [`ServerUrl`](super::ServerUrl) reads the others. It has no `Debug`, since it holds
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

    /// The URL that has these parts.
    pub fn join(&self) -> String {
        let account = self.account.map(|account| format!("{account}@")).unwrap_or_default();
        let options = Vec::from_iter(self.options.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={value}"),
            None => (*name).to_owned(),
        }));
        let separator = if options.is_empty() { "" } else { "?" };
        format!("{}://{account}{}{separator}{}", self.scheme, self.location, options.join("&"))
    }
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}
