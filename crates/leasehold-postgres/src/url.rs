//! Connection URLs, read more strictly than the driver does.

use leasehold::adapter::{UrlParts, quoted, redact};
use leasehold::{Error, Result};
use percent_encoding::percent_decode_str;
use sqlx::postgres::PgConnectOptions;

const FILE_OPTIONS: [&str; 3] = ["sslcert", "sslkey", "sslrootcert"];
const URL_OPTIONS: [&str; 14] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "ssl-mode",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

pub(crate) fn parse(url: &str) -> Result<PgConnectOptions> {
    check(url).and_then(|()| url.parse().map_err(|error: sqlx::Error| error.to_string())).map_err(
        |fix| Error::invalid(format!("cannot use the URL {}: {fix}", quoted(&redact(url)))),
    )
}

fn check(url: &str) -> Result<(), String> {
    let Some(UrlParts { scheme: "postgres" | "postgresql", account, options, .. }) =
        UrlParts::split(url)
    else {
        return Err("start it with postgres://".to_owned());
    };
    // The driver would take parts of such a password for the host and the database, and show them.
    if account.map_or(url.contains('@'), |account| account.contains(['/', '?', '#'])) {
        return Err("percent-encode /, ? and # in a password, and @ after the host".to_owned());
    }
    options.into_iter().try_for_each(|(key, value)| check_option(key, value.unwrap_or_default()))
}

fn check_option(key: &str, value: &str) -> Result<(), String> {
    // The driver ignores unknown options, but a misspelt one may have been meant to protect.
    if !URL_OPTIONS.contains(&key) && !key.starts_with("options[") {
        return Err(format!("its options must be among {}", URL_OPTIONS.join(", ")));
    }
    // The driver would report a missing file like a broken connection, and without its name.
    if FILE_OPTIONS.contains(&key) {
        let value = value.replace('+', " ");
        let path = percent_decode_str(&value).decode_utf8_lossy();
        std::fs::metadata(&*path)
            .map_err(|error| format!("cannot read its {key} {}: {error}", quoted(&path)))?;
    }
    Ok(())
}
