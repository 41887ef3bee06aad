//! Makes the paths in a URL absolute, so that it means the same after a child's `cd`.

use leasehold::adapter::{UrlParts, pasted_url};
use leasehold::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
/// Ours, libpq's, MySQL's and redis-py's, in lower case and without `-` and `_`.
const PATH_OPTIONS: [&str; 14] = [
    "ca",
    "cert",
    "key",
    "socket",
    "unixsocket",
    "sslca",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "sslcacerts",
    "sslcapath",
    "sslcertfile",
    "sslkeyfile",
];

/// `url` with the working directory before each relative path. The adapter judges the rest.
pub fn absolute_url(url: &str) -> Result<String> {
    let url = pasted_url(url)?;
    // What follows `sqlite:` is a file's path, in which `@`, `?` and `%` mean nothing special.
    if let Some((scheme, rest)) = url.split_once(':')
        && scheme.eq_ignore_ascii_case("sqlite")
    {
        return Ok(match rest.strip_prefix("//").unwrap_or(rest) {
            path if is_relative(path) => format!("{scheme}:{}{path}", working_directory()?),
            _ => url.to_owned(),
        });
    }
    let Some(mut parts) = UrlParts::split(url) else { return Ok(url.to_owned()) };
    let is_socket = parts.scheme.to_ascii_lowercase().ends_with("unix");
    let location = if is_socket { absolute_path(parts.location)? } else { parts.location.into() };
    let values = parts.options.iter().map(absolute_value).collect::<Result<Vec<_>>>()?;
    parts.location = &location;
    for ((_, value), absolute) in parts.options.iter_mut().zip(&values) {
        *value = absolute.as_deref();
    }
    Ok(parts.join())
}

fn absolute_value(option: &(&str, Option<&str>)) -> Result<Option<String>> {
    match *option {
        ("sslrootcert", Some("system")) => Ok(Some("system".to_owned())),
        (name, Some(path)) if is_path_option(name) => absolute_path(path).map(Some),
        (_, value) => Ok(value.map(str::to_owned)),
    }
}

fn is_path_option(name: &str) -> bool {
    PATH_OPTIONS.contains(&&*name.replace(['-', '_'], "").to_ascii_lowercase())
}

/// Both `path` and the result are percent-encoded.
fn absolute_path(path: &str) -> Result<String> {
    if !is_relative(&percent_decode_str(path).decode_utf8_lossy()) {
        return Ok(path.to_owned());
    }
    Ok(format!("{}{path}", utf8_percent_encode(&working_directory()?, ESCAPED)))
}

fn is_relative(path: &str) -> bool {
    !path.is_empty() && !path.starts_with('/')
}

/// With a `/` at its end.
fn working_directory() -> Result<String> {
    let directory = std::env::current_dir().ok();
    let directory = directory.as_deref().and_then(|path| path.to_str()).ok_or_else(|| {
        Error::invalid("the working directory is gone or not UTF-8: use absolute paths in URLs")
    })?;
    Ok(format!("{}/", directory.trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use leasehold::adapter::ServerUrl;

    use super::*;

    #[test]
    fn relative_sockets_and_certificates_get_the_working_directory() {
        let here = working_directory().unwrap();
        let parse = |url| ServerUrl::parse(&absolute_url(url).unwrap()).unwrap();

        let socket = parse("redis+unix://me:a%3Fb@run/redis.sock?db=1");
        assert_eq!(socket.path, format!("{here}run/redis.sock"));
        assert_eq!(socket.password.as_deref(), Some("a?b"));

        let mut tls = parse("etcds://a:1,b:2?ca=ca.pem&cert=%2Fcert.pem&key=my%20key.pem");
        assert_eq!(tls.take("ca"), Some(format!("{here}ca.pem")));
        assert_eq!(tls.take("cert").as_deref(), Some("/cert.pem"));
        assert_eq!(tls.take("key"), Some(format!("{here}my key.pem")));
    }

    #[test]
    fn other_urls_stay_as_they_are() {
        for url in [
            "sqlite:/a?ca=b",
            "sqlite:",
            "redis://u:?ca=x@h/0",
            "redis+unix:///a@b",
            "etcd://@h?&a&b=&",
            "postgres://h?sslrootcert=system",
            "x",
        ] {
            assert_eq!(absolute_url(url).unwrap(), url);
        }
    }
}
