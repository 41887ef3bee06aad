//! The driver's client for one address.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, BasicAuth, Client, ConnectionAddr, IntoConnectionInfo,
    RedisConnectionInfo, RedisFuture, RedisResult, StreamingCredentialsProvider,
};

use super::config::{Address, Config, Source, Topology};
use super::connector::{Given, Open};
use super::routed::{ClusterNode, SharedConnections};
use super::tls::Verification;
use super::wire::Wire;

/// Requests that a connection can queue. If it were full, callers that are not polled would reserve its
/// places and hold up the others. A place takes no memory until it is used.
const QUEUE_PLACES: usize = 1 << 20;

pub(super) enum Driver {
    Direct(Box<Direct>),
    Primary(Open<MultiplexedConnection>),
    Cluster(ClusterNode),
}

pub(super) struct Direct {
    pub(super) client: Client,
    pub(super) settings: AsyncConnectionConfig,
    /// Only `settings` lead to the address, or have the password.
    pub(super) needs_settings: bool,
}

impl Driver {
    pub(super) fn new(
        config: &Config,
        address: &Address,
        is_sentinel: bool,
        shared: &SharedConnections,
    ) -> RedisResult<Self> {
        // Each request brings its own timeout.
        let settings = AsyncConnectionConfig::new()
            .set_connection_timeout(config.client.connect_timeout)
            .set_response_timeout(None)
            .set_pipeline_buffer_size(QUEUE_PLACES);
        Ok(match &config.source {
            Source::Url(_) => {
                Self::Direct(Direct::new(config, address, is_sentinel, settings)?.into())
            }
            Source::Given(Given::Client(client)) => {
                let info = client.get_connection_info();
                let tcp = info.tcp_settings().clone().set_nodelay(true);
                let client = Client::open(info.clone().set_tcp_settings(tcp))?;
                Self::Direct(Direct { client, settings, needs_settings: false }.into())
            }
            Source::Given(Given::Primary(open)) => Self::Primary(Arc::clone(open)),
            Source::Given(Given::Cluster(open)) => {
                Self::Cluster(ClusterNode::new(Arc::clone(open), shared.clone()))
            }
        })
    }

    pub(super) async fn open(&self) -> RedisResult<Wire> {
        match self {
            Self::Direct(direct) => {
                let Direct { client, settings, .. } = &**direct;
                client
                    .get_multiplexed_async_connection_with_config(settings)
                    .await
                    .map(Wire::Direct)
            }
            Self::Primary(open) => without_timeout(open).await.map(Wire::Direct),
            Self::Cluster(node) => node.open().await.map(Wire::Routed),
        }
    }
}

/// A pool's connections give up on a reply after 500 ms by default.
pub(super) async fn without_timeout(
    open: &Open<MultiplexedConnection>,
) -> RedisResult<MultiplexedConnection> {
    let mut connection = open().await?;
    connection.set_response_timeout(Duration::MAX);
    Ok(connection)
}

impl Direct {
    fn new(
        config: &Config,
        address: &Address,
        is_sentinel: bool,
        mut settings: AsyncConnectionConfig,
    ) -> RedisResult<Self> {
        let (account, credentials) = match &config.topology {
            Topology::Sentinel { account, .. } if is_sentinel => (account, None),
            _ => (&config.account, config.credentials.as_ref()),
        };
        if let Some(provider) = credentials {
            settings = settings.set_credentials_provider(SharedProvider(Arc::clone(provider)));
        }
        let mut named = address.clone();
        let server_name = config.tls.as_ref().and_then(|tls| tls.server_name.as_ref());
        if let (Some(name), Address::Tcp(host, _)) = (server_name, &mut named)
            // Sentinels that go by a name have certificates for that name.
            && (!is_sentinel || host.parse::<IpAddr>().is_ok())
        {
            settings = settings.set_dns_resolver(Instead(std::mem::replace(host, name.clone())));
        }
        let needs_settings = named != *address || credentials.is_some();
        Ok(Self { client: client(config, named, account)?, settings, needs_settings })
    }
}

struct SharedProvider(Arc<dyn StreamingCredentialsProvider>);

impl StreamingCredentialsProvider for SharedProvider {
    fn subscribe(&self) -> BoxStream<'static, RedisResult<BasicAuth>> {
        self.0.subscribe()
    }
}

fn client(config: &Config, address: Address, account: &RedisConnectionInfo) -> RedisResult<Client> {
    let verification = config.tls.as_ref().map(|tls| tls.verification);
    let address = match address {
        Address::Hidden => return Err(std::io::Error::other("no address is known").into()),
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
