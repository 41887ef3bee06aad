//! What a URL says.

use etcd_client::{Certificate, ConnectOptions, Identity, TlsOptions};
use leasehold::Result;
use leasehold::adapter::{ServerUrl, TlsFiles};

#[derive(Clone)]
pub(super) struct Config {
    pub(super) url: ServerUrl,
    pub(super) endpoints: Vec<String>,
    pub(super) options: ConnectOptions,
    /// The user and the password. They are not in `options`, since etcd may not want a login.
    pub(super) login: Option<(String, String)>,
    pub(super) has_certificate: bool,
}

impl Config {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(url)?;
        let with_tls = url.scheme == "etcds";
        if !with_tls && url.scheme != "etcd" {
            return Err(url.error("start it with etcd:// or etcds://"));
        }
        if url.hosts.is_empty() || url.path.len() > 1 {
            return Err(url.error("give hosts and no path, as in etcd://HOST:2379,HOST:2379"));
        }
        // Without this, a member that is cut off keeps watches open and silent.
        let mut options = ConnectOptions::new().with_require_leader(true);
        if url.user.is_some() != url.password.is_some() {
            return Err(url.error("give both a user and a password, or neither"));
        }
        let login = url.user.clone().zip(url.password.clone());
        let tls = url.take_tls(with_tls)?;
        let has_certificate = tls.as_ref().is_some_and(|files| files.identity.is_some());
        if let Some(files) = tls {
            options = options.with_tls(tls_options(files));
        }
        url.refuse_other_options("ca, cert or key")?;
        let endpoints = url.hosts.iter().map(endpoint).collect();
        Ok(Self { url, endpoints, options, login, has_certificate })
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.url.scheme == "etcds"
    }

    /// For a message. All of the options are about TLS, so they go too.
    pub(super) fn shown_without_tls(&self) -> String {
        let shown = self.url.shown_with_scheme("etcd");
        shown.split_once('?').map_or_else(|| shown.clone(), |(before, _)| format!("{before}\""))
    }
}

fn endpoint((host, port): &(String, Option<u16>)) -> String {
    let port = port.unwrap_or(2379);
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn tls_options(files: TlsFiles) -> TlsOptions {
    let options = match files.ca {
        Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(ca)),
        None => TlsOptions::new().with_native_roots(),
    };
    match files.identity {
        Some((cert, key)) => options.identity(Identity::from_pem(cert, key)),
        None => options,
    }
}
