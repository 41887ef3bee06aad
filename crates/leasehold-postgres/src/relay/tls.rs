//! TLS to the server, with exactly the authorities that the URL names.

use std::sync::{Arc, OnceLock};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::wire::{Failure, Stream};
use crate::errors::{CANNOT_CONNECT, WRONG_URL};

/// The files are in PEM form.
pub(crate) struct TlsSettings {
    pub(crate) mode: PgSslMode,
    /// With neither these authorities nor the system's, anyone is trusted.
    pub(crate) roots: Option<Vec<u8>>,
    pub(crate) trusts_system: bool,
    pub(crate) revoked: Option<Vec<u8>>,
    /// The client's certificate and key.
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
    pub(crate) allows_1_2: bool,
    pub(crate) allows_1_3: bool,
    pub(crate) sends_name: bool,
    /// Whether the handshake begins without asking the server first.
    pub(crate) is_direct: bool,
}

impl TlsSettings {
    pub(crate) fn is_required(&self) -> bool {
        !matches!(self.mode, PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer)
    }

    fn checks_name(&self) -> bool {
        matches!(self.mode, PgSslMode::VerifyFull)
    }
}

pub(crate) struct Tls {
    settings: TlsSettings,
    config: OnceLock<Result<Arc<ClientConfig>, String>>,
}

impl Tls {
    /// The error says which file is at fault.
    pub(crate) fn new(settings: TlsSettings) -> Result<Self, String> {
        let this = Self { settings, config: OnceLock::new() };
        // The system's authorities take a while to load, and may never be needed.
        if this.settings.roots.is_some() {
            this.config()?;
        }
        Ok(this)
    }

    pub(super) fn mode(&self) -> PgSslMode {
        self.settings.mode
    }

    pub(super) fn needs_relay(&self) -> bool {
        let it = &self.settings;
        let is_usual = it.allows_1_2 && it.allows_1_3 && it.sends_name && !it.is_direct;
        let has_files = it.roots.is_some() || (it.revoked.is_some() && it.checks_name());
        has_files || !is_usual || matches!(it.mode, PgSslMode::Allow)
    }

    /// For the driver's own TLS, which serves if there is no need of the relay.
    pub(crate) fn configure(&self, driver: PgConnectOptions) -> PgConnectOptions {
        let driver = driver.ssl_mode(self.mode()).ssl_root_cert_from_pem(Vec::new());
        match &self.settings.identity {
            Some((certificate, key)) => {
                driver.ssl_client_cert_from_pem(certificate).ssl_client_key_from_pem(key)
            }
            None => driver,
        }
    }

    /// Also gives the server's certificate, unless the server has no TLS and the mode allows that.
    pub(super) async fn start(
        &self,
        mut server: Stream,
        name: &str,
    ) -> Result<(Stream, Option<CertificateDer<'static>>), Failure> {
        if !self.settings.is_direct {
            let mut request = BytesMut::new();
            frontend::ssl_request(&mut request);
            server.write_all(&request).await?;
            match server.read_u8().await? {
                b'S' => {}
                b'N' if !self.settings.is_required() => return Ok((server, None)),
                b'N' => return Err(Failure::new(WRONG_URL, "the server does not support TLS")),
                // Its words are not shown, since anyone could have sent them.
                b'E' => {
                    return Err(Failure::new(
                        CANNOT_CONNECT,
                        "the server sent an error before TLS",
                    ));
                }
                _ => return Err(Failure::unexpected()),
            }
        }
        let config = self.config().map_err(|fault| Failure::new(WRONG_URL, fault))?;
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| Failure::new(WRONG_URL, "TLS cannot use this host name"))?;
        let server = TlsConnector::from(config).connect(name, server).await?;
        let certificate = server.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned();
        Ok((Box::new(server), certificate))
    }

    fn config(&self) -> Result<Arc<ClientConfig>, String> {
        self.config.get_or_init(|| config(&self.settings).map(Arc::new)).clone()
    }
}

fn config(settings: &TlsSettings) -> Result<ClientConfig, String> {
    #[allow(
        deprecated,
        reason = "it lacks post-quantum ciphers, but is the one that the driver uses"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let versions = [(&TLS12, settings.allows_1_2), (&TLS13, settings.allows_1_3)];
    let versions = Vec::from_iter(versions.iter().filter(|it| it.1).map(|it| it.0));
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&versions)
        .map_err(|_| "ssl_min_protocol_version is above ssl_max_protocol_version")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(settings, provider)?));
    let mut config = match &settings.identity {
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_slice(key)
                .map_err(|_| "sslkey must be a PEM file with a key that is not encrypted")?;
            builder
                .with_client_auth_cert(items(certificate, "sslcert")?, key)
                .map_err(|error| format!("cannot use sslcert with sslkey: {error}"))?
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = settings.sends_name;
    config.alpn_protocols.extend(settings.is_direct.then(|| b"postgresql".to_vec()));
    Ok(config)
}

fn items<T: PemObject>(pem: &[u8], option: &str) -> Result<Vec<T>, String> {
    let items = T::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    items
        .filter(|items| !items.is_empty())
        .ok_or(format!("{option} must be a PEM file of its kind"))
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate.
    chain: Option<Arc<WebPkiServerVerifier>>,
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn new(settings: &TlsSettings, provider: Arc<CryptoProvider>) -> Result<Self, String> {
        let checks_name = settings.checks_name();
        let mut roots = match &settings.roots {
            Some(pem) => items(pem, "sslrootcert")?,
            None if settings.trusts_system => Vec::new(),
            None => return Ok(Self { chain: None, roots: Vec::new(), checks_name, provider }),
        };
        if settings.trusts_system {
            roots.extend(rustls_native_certs::load_native_certs().certs);
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let revoked = settings.revoked.as_ref().map(|pem| items(pem, "sslcrl")).transpose()?;
        let chain =
            WebPkiServerVerifier::builder_with_provider(store.into(), Arc::clone(&provider))
                .with_crls(revoked.unwrap_or_default())
                .build()
                .map_err(|error| format!("cannot use sslrootcert or sslcrl: {error}"))?;
        Ok(Self { chain: Some(chain), roots, checks_name, provider })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext, Other};
        use rustls::Error::InvalidCertificate;
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last.
            Err(InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
                if !self.checks_name => {}
            // A server may be its own authority, as in PostgreSQL's manual, which rustls refuses.
            Err(InvalidCertificate(Other(_))) if self.roots.iter().any(|it| it == certificate) => {
                if self.checks_name {
                    verify_server_name(&certificate.try_into()?, name)?;
                }
            }
            verdict => return verdict,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
