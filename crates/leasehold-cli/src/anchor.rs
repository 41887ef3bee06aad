//! Makes the paths in a URL absolute, so that it means the same after a child's `cd`.

use leasehold::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
const PATH_OPTIONS: [&str; 6] = ["ca", "cert", "key", "sslrootcert", "sslcert", "sslkey"];

/// `url` with the working directory before each relative path. The adapter judges the rest.
pub fn anchor(url: &str) -> Result<String> {
    let Some((scheme, rest)) = url.split_once(':') else { return Ok(url.to_owned()) };
    if scheme.eq_ignore_ascii_case("sqlite") {
        return Ok(match rest.strip_prefix("//").unwrap_or(rest) {
            path if is_relative(path) => format!("{scheme}:{}{path}", working_directory()?),
            _ => url.to_owned(),
        });
    }
    let Some(rest) = rest.strip_prefix("//") else { return Ok(url.to_owned()) };
    let account_end = rest.rfind('@').filter(|_| !rest.starts_with('/')).map_or(0, |at| at + 1);
    let (account, rest) = rest.split_at(account_end);
    let (place, options) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let is_socket = scheme.to_ascii_lowercase().ends_with("+unix");
    let place = if is_socket { anchor_encoded(place)? } else { place.to_owned() };
    let options = options.split('&').map(anchor_option).collect::<Result<Vec<_>>>()?;
    Ok(format!("{scheme}://{account}{place}{}", options.join("&")))
}

fn anchor_option(option: &str) -> Result<String> {
    match option.split_once('=') {
        Some((name, path)) if PATH_OPTIONS.contains(&name.trim_start_matches('?')) => {
            Ok(format!("{name}={}", anchor_encoded(path)?))
        }
        _ => Ok(option.to_owned()),
    }
}

fn anchor_encoded(path: &str) -> Result<String> {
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
        let parse = |url| ServerUrl::parse(&anchor(url).unwrap()).unwrap();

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
        for url in ["sqlite:/a?ca=b", "sqlite:", "redis://u:?ca=x@h/0", "redis+unix:///a@b", "x"] {
            assert_eq!(anchor(url).unwrap(), url);
        }
    }
}
