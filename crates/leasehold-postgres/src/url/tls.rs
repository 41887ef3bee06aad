//! What libpq's TLS options mean together.

use std::io::Read;
use std::path::{Path, PathBuf};

use leasehold::Result;
use leasehold::adapter::quoted;
use sqlx::postgres::PgSslMode;

use super::options::Options;
use crate::relay::{Tls, TlsSettings};

const MAX_PEM_BYTES: u64 = 4 << 20;
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub(super) fn read(options: &mut Options) -> Result<Tls> {
    let root_file = options.get("sslrootcert");
    let wants_system = root_file.as_deref() == Some("system");
    let (mode, may_verify) = mode(options, wants_system)?;
    let verifies = matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    if wants_system && !matches!(mode, PgSslMode::VerifyFull) {
        return Err(options.error(
            "anyone can get a certificate from the system's authorities, so sslrootcert=system \
             needs sslmode=verify-full",
        ));
    }
    // With authorities to check against, `require` is `verify-ca`.
    let may_check = verifies || (may_verify && matches!(mode, PgSslMode::Require));
    let roots = match root_file {
        _ if wants_system || !(may_check || options.is_written("sslrootcert")) => None,
        file => pem(options, "sslrootcert", file, "root.crt", verifies)?.filter(|_| may_check),
    };
    if roots.is_none() && matches!(mode, PgSslMode::VerifyCa) {
        return Err(options.error(
            "sslmode=verify-ca needs the server's authority in sslrootcert; for one of the \
             system's authorities, write sslmode=verify-full&sslrootcert=system",
        ));
    }
    let revoked = match options.get("sslcrl") {
        _ if roots.is_none() && !verifies => None,
        file => pem(options, "sslcrl", file, "root.crl", false)?,
    };
    let settings = TlsSettings {
        mode,
        trusts_system: roots.is_none() && verifies,
        roots,
        revoked,
        identity: identity(options, mode)?,
        allows_1_2: options.choice("ssl_min_protocol_version", &VERSIONS)? != Some("TLSv1.3"),
        allows_1_3: match options.choice("ssl_max_protocol_version", &VERSIONS)? {
            None | Some("TLSv1.3") => true,
            Some("TLSv1.2") => false,
            _ => return Err(options.refuse("ssl_max_protocol_version", "TLS 1.2 is the least")),
        },
        sends_name: options.choice("sslsni", &["0", "1"])? != Some("0"),
        is_direct: options.choice("sslnegotiation", &["postgres", "direct"])? == Some("direct"),
    };
    if settings.is_direct && !settings.is_required() {
        return Err(options.error("sslnegotiation=direct needs sslmode=require, or a stricter one"));
    }
    Tls::new(settings).map_err(|fault| options.error(&fault))
}

/// The mode, and whether `require` may check the certificate. Other clients have their own words.
fn mode(options: &mut Options, wants_system: bool) -> Result<(PgSslMode, bool)> {
    const MODES: [&str; 7] =
        ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"];
    let of_ssl = [&MODES[..], &["true", "1", "false", "0"]].concat();
    let said = [
        ("sslmode", options.choice("sslmode", &MODES)?),
        ("ssl-mode", options.choice("ssl-mode", &MODES)?),
        ("ssl", options.choice("ssl", &of_ssl)?),
        ("requiressl", options.choice("requiressl", &["0", "1"])?.filter(|it| *it == "1")),
    ];
    let written = said.iter().filter(|(name, _)| options.is_written(name));
    let mode = written.chain(&said).find_map(|(_, mode)| *mode);
    let is_strict = options.choice("sslaccept", &["strict", "accept_invalid_certs"])?;
    Ok(match mode {
        _ if is_strict == Some("strict") => (PgSslMode::VerifyFull, true),
        None if wants_system => (PgSslMode::VerifyFull, true),
        Some("no-verify") => (PgSslMode::Require, false),
        Some("true" | "1") => (PgSslMode::Require, true),
        Some("false" | "0") => (PgSslMode::Disable, true),
        mode => (mode.and_then(|mode| mode.parse().ok()).unwrap_or_default(), true),
    })
}

fn identity(options: &mut Options, mode: PgSslMode) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    let (certificate, key) = (options.get("sslcert"), options.get("sslkey"));
    match options.choice("sslcertmode", &["disable", "allow", "require"])? {
        Some("disable") => return Ok(None),
        Some("require") => {
            return Err(options.refuse("sslcertmode", "the server's request is not checked"));
        }
        _ if matches!(mode, PgSslMode::Disable) => return Ok(None),
        _ => {}
    }
    let is_named = certificate.is_some();
    // Leaving out an unreadable file that nobody has asked for weakens nothing.
    let read = |option, value: Option<String>, usual| match value {
        None => Ok(pem(options, option, None, usual, false).unwrap_or_default()),
        named => pem(options, option, named, usual, false),
    };
    match (read("sslcert", certificate, "postgresql.crt")?, read("sslkey", key, "postgresql.key")?)
    {
        // psql would ask for the passphrase of a key in the home folder.
        (_, Some(key)) if !is_named && key.windows(9).any(|word| word == b"ENCRYPTED") => Ok(None),
        (Some(_), None) if is_named => Err(options.error(
            "sslcert is the client's certificate, and needs sslkey; the server's authority goes \
             in sslrootcert",
        )),
        (certificate, key) => Ok(certificate.zip(key)),
    }
}

/// The file that `option` names, or else the `usual` one in `~/.postgresql`. As in libpq, a file that
/// the environment names may be missing unless it `is_needed`.
fn pem(
    options: &Options,
    option: &str,
    value: Option<String>,
    usual: &str,
    is_needed: bool,
) -> Result<Option<Vec<u8>>> {
    let must_exist = value.is_some() && (is_needed || options.is_written(option));
    let path = match value {
        // The driver lets a variable hold the text itself.
        Some(text) if text.trim_start().starts_with("-----BEGIN") => return Ok(Some(text.into())),
        Some(path) => Some(PathBuf::from(path)),
        None => std::env::home_dir().map(|home| home.join(".postgresql").join(usual)),
    };
    let Some(path) = path.filter(|path| must_exist || path.exists()) else { return Ok(None) };
    read_file(&path).map(Some).map_err(|error| {
        let path = quoted(&path.to_string_lossy());
        options.error(&format!("cannot read its {option} {path}: {error}"))
    })
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut pem = Vec::new();
    std::fs::File::open(path)?.take(MAX_PEM_BYTES).read_to_end(&mut pem)?;
    Ok(pem)
}
