//! The driver's client for one address.

use std::net::{IpAddr, SocketAddr};

use redis::io::AsyncDNSResolver;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo,
    RedisFuture, RedisResult,
};

use super::config::{Address, Config, Topology};
use super::tls::Verification;

pub(super) struct Driver {
    pub(super) client: Client,
    pub(super) settings: AsyncConnectionConfig,
    /// The client's host is `tls_server_name`, and only `settings` lead to the address.
    pub(super) is_renamed: bool,
}

impl Driver {
    pub(super) fn new(config: &Config, address: &Address, is_sentinel: bool) -> RedisResult<Self> {
        let account = match &config.topology {
            Topology::Sentinel { account, .. } if is_sentinel => account,
            _ => &config.account,
        };
        // Each request brings its own timeout.
        let mut settings = AsyncConnectionConfig::new()
            .set_connection_timeout(config.client.connect_timeout)
            .set_response_timeout(None);
        let mut named = address.clone();
        let server_name = config.tls.as_ref().and_then(|tls| tls.server_name.as_ref());
        if let (Some(name), Address::Tcp(host, _)) = (server_name, &mut named)
            // Sentinels that go by a name have certificates for that name.
            && (!is_sentinel || host.parse::<IpAddr>().is_ok())
        {
            settings = settings.set_dns_resolver(Instead(std::mem::replace(host, name.clone())));
        }
        let is_renamed = named != *address;
        Ok(Self { client: client(config, named, account)?, settings, is_renamed })
    }
}

fn client(config: &Config, address: Address, account: &RedisConnectionInfo) -> RedisResult<Client> {
    let verification = config.tls.as_ref().map(|tls| tls.verification);
    let address = match address {
        Address::Socket(path) => ConnectionAddr::Unix(path.into()),
        Address::Tcp(host, port) if config.tls.is_none() => ConnectionAddr::Tcp(host, port),
        Address::Tcp(host, port) => {
            let insecure = verification == Some(Verification::Off);
            ConnectionAddr::TcpTls { host, port, insecure, tls_params: None }
        }
    };
    let info = address
        .into_connection_info()?
        .set_redis_settings(account.clone())
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let Some(tls) = &config.tls else { return Client::open(info) };
    let info =
        Client::build_with_tls(info, tls.certificates.clone())?.get_connection_info().clone();
    let mut address = info.addr().clone();
    address.set_danger_accept_invalid_hostnames(tls.verification == Verification::AuthorityOnly);
    Client::open(info.set_addr(address))
}

/// The driver checks a certificate against the host that it is given. So it is given the
/// certificate's name, and this resolves the real host instead.
struct Instead(String);

impl AsyncDNSResolver for Instead {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move {
            let found = Vec::from_iter(tokio::net::lookup_host((self.0.as_str(), port)).await?);
            Ok(Box::new(found.into_iter()) as Box<dyn Iterator<Item = _> + Send>)
        })
    }
}
