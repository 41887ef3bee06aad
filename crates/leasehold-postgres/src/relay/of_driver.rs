//! The route that the driver would take with the options of an application's pool.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::route::{Host, Route};
use super::tls::{Tls, TlsSettings};

impl Route {
    /// The error says which file is at fault.
    pub(crate) fn of_driver(options: &PgConnectOptions) -> Result<Self, String> {
        // Only this URL shows the TLS files. Making it panics unless the user and the host fit in one.
        let url = options.clone().username("user").socket("socket").to_url_lossy();
        let option = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|it| it.1);
        let pem = |name: &str| {
            let text = option(name).unwrap_or_default();
            let pem = match text.strip_prefix("file: ") {
                Some(path) => std::fs::read(path).map_err(|error| format!("{name}: {error}"))?,
                None => text.as_bytes().to_vec(),
            };
            Ok::<_, String>(Some(pem).filter(|pem| !pem.is_empty()))
        };
        let mode = match options.get_ssl_mode() {
            PgSslMode::Allow => PgSslMode::Disable,
            mode => mode,
        };
        let verifies = matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
        let tls = Tls::new(TlsSettings {
            mode,
            roots: if verifies { pem("sslrootcert")? } else { None },
            trusts_system: verifies,
            revoked: None,
            identity: match mode {
                PgSslMode::Disable => None,
                _ => pem("sslcert")?.zip(pem("sslkey")?),
            },
            allows_1_2: true,
            allows_1_3: true,
            sends_name: true,
            is_direct: false,
        })?;
        let address = option("hostaddr").and_then(|address| address.parse().ok());
        Ok(Self::new(vec![Host::of_driver(options, address, options.get_port())], tls))
    }
}
