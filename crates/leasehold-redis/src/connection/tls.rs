//! A URL's TLS options, in leasehold's spelling and in redis-py's.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use leasehold::Result;
use leasehold::adapter::{ServerUrl, quoted};
use redis::{ClientTlsConfig, TlsCertificates};
use rustls::pki_types::{CertificateDer, ServerName};

use super::options::{take_flag, take_given};

/// redis-py's options that the driver has no means to honour.
const UNSUPPORTED: [&str; 9] = [
    "ssl_ciphers",
    "ssl_exclude_verify_flags",
    "ssl_include_verify_flags",
    "ssl_min_version",
    "ssl_ocsp_context",
    "ssl_ocsp_expected_cert",
    "ssl_password",
    "ssl_validate_ocsp",
    "ssl_validate_ocsp_stapled",
];

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verification {
    Full,
    /// Who signed it, but not whose it is.
    AuthorityOnly,
    Off,
}

pub(super) struct Tls {
    pub(super) certificates: TlsCertificates,
    pub(super) verification: Verification,
    /// What certificates must name, in place of the host that is connected to.
    pub(super) server_name: Option<String>,
}

impl Tls {
    /// The first option in `url` that makes sense only with TLS.
    pub(super) fn first_option(url: &ServerUrl) -> Option<&str> {
        let needs_tls = |name: &&str| {
            name.starts_with("ssl_") || ["ca", "cert", "key", "tls_server_name"].contains(name)
        };
        url.options().map(|(name, _)| name).find(needs_tls)
    }

    pub(super) fn take(url: &mut ServerUrl) -> Result<Self> {
        if let Some(option) = UNSUPPORTED.into_iter().find(|it| take_given(url, it).is_some()) {
            return Err(url.error(&format!(
                "leasehold cannot honour {option}; if you can do without it, write {}",
                url.shown_without(option)
            )));
        }
        let (ca, identity) = url.take_tls(true)?.map_or((None, None), |it| (it.ca, it.identity));
        let has_ca = ca.is_some();
        let (root_cert, identity) = match ((ca, more_roots(url)?), (identity, py_identity(url)?)) {
            ((Some(_), Some(_)), _) => return Err(url.error("give ca or ssl_ca_certs, not both")),
            (_, (Some(_), Some(_))) => return Err(url.error("give cert or ssl_certfile, not both")),
            ((ca, more), (ours, theirs)) => (ca.or(more), ours.or(theirs)),
        };
        let server_name = take_given(url, "tls_server_name");
        if server_name.as_deref().is_some_and(|name| ServerName::try_from(name).is_err()) {
            return Err(url.error("tls_server_name must be a host's name, without a port"));
        }
        let client_tls =
            identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let verification = verification(url)?;
        match verification {
            Verification::Off if has_ca || server_name.is_some() => {
                return Err(
                    url.error("checking ca or tls_server_name needs ssl_cert_reqs=required")
                );
            }
            Verification::AuthorityOnly if server_name.is_some() => {
                return Err(url.error("tls_server_name needs ssl_check_hostname=true"));
            }
            _ => {}
        }

        // The driver panics if the build has two providers and none is installed.
        let _ = provider().install_default();
        Ok(Self {
            certificates: TlsCertificates { client_tls, root_cert },
            verification,
            server_name,
        })
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum ciphers, but builds with only a C compiler")]
pub(super) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn verification(url: &mut ServerUrl) -> Result<Verification> {
    let checks_name = take_flag(url, "ssl_check_hostname")?;
    let requirement = take_given(url, "ssl_cert_reqs").map(|text| text.to_ascii_lowercase());
    // Celery writes CERT_REQUIRED. To a client, "optional" means the same: a server always has one.
    match (requirement.as_deref().map(|text| text.trim_start_matches("cert_")), checks_name) {
        (None | Some("required" | "optional"), Some(false)) => Ok(Verification::AuthorityOnly),
        (None | Some("required" | "optional"), _) => Ok(Verification::Full),
        (Some("none"), Some(true)) => {
            Err(url.error("ssl_check_hostname=true needs ssl_cert_reqs=required"))
        }
        (Some("none"), _) => Ok(Verification::Off),
        _ => Err(url.error("ssl_cert_reqs must be required, optional or none")),
    }
}

/// redis-py finds the key in the certificate's file unless it is given another.
fn py_identity(url: &mut ServerUrl) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    match (take_given(url, "ssl_certfile"), take_given(url, "ssl_keyfile")) {
        (Some(cert), key) => {
            Ok(Some((url.read_pem(&cert)?, url.read_pem(key.as_ref().unwrap_or(&cert))?)))
        }
        (None, Some(_)) => Err(url.error("ssl_keyfile needs ssl_certfile")),
        (None, None) => Ok(None),
    }
}

/// redis-py trusts the authorities of its options as well as the system's.
fn more_roots(url: &mut ServerUrl) -> Result<Option<Vec<u8>>> {
    let mut roots = Vec::new();
    if let Some(file) = take_given(url, "ssl_ca_certs") {
        roots.push(url.read_pem(&file)?);
    }
    if let Some(text) = take_given(url, "ssl_ca_data") {
        // Python writes a space in a query as `+`.
        let text = text.replace("+CERTIFICATE-----", " CERTIFICATE-----");
        if !text.contains("-----BEGIN CERTIFICATE-----") {
            return Err(url.error("ssl_ca_data must be certificates in PEM form"));
        }
        roots.push(text.into_bytes());
    }
    if let Some(folder) = take_given(url, "ssl_ca_path") {
        let found = rustls_native_certs::load_certs_from_paths(None, Some(Path::new(&folder)));
        if found.certs.is_empty() {
            return Err(url.error(&format!("found no certificates in {}", quoted(&folder))));
        }
        roots.extend(found.certs.iter().map(pem));
    }
    if roots.is_empty() {
        return Ok(None);
    }
    roots.extend(rustls_native_certs::load_native_certs().certs.iter().map(pem));
    Ok(Some(roots.join(&b'\n')))
}

/// The driver takes authorities in no other form.
fn pem(certificate: &CertificateDer<'_>) -> Vec<u8> {
    let text = BASE64_STANDARD.encode(certificate);
    format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n").into_bytes()
}
