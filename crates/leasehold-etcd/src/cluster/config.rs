//! Where the members are, and how to log in.

use etcd_client::{Certificate, Client, ConnectOptions, Identity, TlsOptions};
use leasehold::Result;
use leasehold::adapter::{ServerUrl, TlsFiles};

use super::login::Login;

#[derive(Clone)]
pub(super) struct Config {
    pub(super) source: Source,
    pub(super) endpoints: Vec<String>,
    /// It is not in the options, since etcd may not want one.
    pub(super) login: Login,
    pub(super) has_certificate: bool,
}

#[derive(Clone)]
pub(super) enum Source {
    Url(Box<(ServerUrl, ConnectOptions)>),
    /// The application's. It chooses among its members by itself.
    Client(Box<Client>),
}

impl Config {
    pub(super) fn given(client: Client) -> Self {
        let endpoints = vec!["the given client's endpoints".to_owned()];
        let source = Source::Client(client.into());
        Self { source, endpoints, login: Login::None, has_certificate: false }
    }

    pub(super) fn url(&self) -> Option<&ServerUrl> {
        match &self.source {
            Source::Url(url) => Some(&url.0),
            Source::Client(_) => None,
        }
    }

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
        let login = url.user.clone().zip(url.password.clone()).map_or(Login::None, Login::Fixed);
        let tls = url.take_tls(with_tls)?;
        let has_certificate = tls.as_ref().is_some_and(|files| files.identity.is_some());
        if let Some(files) = tls {
            options = options.with_tls(tls_options(files));
        }
        url.refuse_other_options("ca, cert or key")?;
        let endpoints = url.hosts.iter().map(endpoint).collect();
        Ok(Self { source: Source::Url((url, options).into()), endpoints, login, has_certificate })
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.url().is_some_and(|url| url.scheme == "etcds")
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
