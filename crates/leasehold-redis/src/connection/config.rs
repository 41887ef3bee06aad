//! What a URL says.

use std::fmt;

use leasehold::Result;
use leasehold::adapter::{ServerUrl, TlsFiles};
use redis::io::tcp::TcpSettings;
use redis::{
    ClientTlsConfig, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisResult,
    TlsCertificates,
};

const OPTIONS: &str = "db, replicas, ca, cert, key, sentinel_user or sentinel_password";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Address {
    Tcp(String, u16),
    Socket(String),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(f, "{}:{port}", host.escape_debug()),
            Self::Socket(path) => path.escape_debug().fmt(f),
        }
    }
}

pub(crate) enum Topology {
    Single,
    Sentinel { service: String, account: RedisConnectionInfo },
    Cluster,
}

pub(crate) struct Config {
    pub(crate) url: ServerUrl,
    pub(crate) topology: Topology,
    /// The server, the sentinels, or some nodes of the cluster.
    pub(crate) seeds: Vec<Address>,
    pub(crate) account: RedisConnectionInfo,
    /// How many must acknowledge a grant or a write.
    pub(crate) replicas: u16,
    tls: Option<TlsCertificates>,
}

impl Config {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(url)?;
        let (scheme, path) = (url.scheme.clone(), url.path.clone());
        let (server, form) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let with_tls = match (server, form) {
            ("redis" | "valkey", "" | "unix" | "sentinel" | "cluster") => false,
            ("rediss" | "valkeys", "" | "sentinel" | "cluster") => true,
            _ => return Err(url.error("start it with redis://, rediss://, redis+unix://, redis+sentinel:// or redis+cluster://")),
        };
        let (topology, db) = topology(&mut url, form, path.trim_matches('/'))?;
        let db = url.take("db").unwrap_or(db);
        let db = if db.is_empty() { Ok(0) } else { db.parse::<u16>() };
        let db = db.map_err(|_| url.error("the database must be a number, as in /0"))?;
        if form == "cluster" && db != 0 {
            return Err(url.error("a cluster has only database 0: leave the number out"));
        }
        let replicas = url.take("replicas").map_or(Ok(0), |count| count.parse());
        let replicas =
            replicas.map_err(|_| url.error("replicas must be a count, as in ?replicas=1"))?;
        let tls = url.take_tls(with_tls)?.map(certificates);
        url.refuse_other_options(OPTIONS)?;
        let account = account(url.user.as_deref(), url.password.as_deref()).set_db(db.into());
        let config = Self { seeds: seeds(&url, form)?, url, topology, account, replicas, tls };
        for seed in &config.seeds {
            config
                .client(seed, &config.account)
                .map_err(|error| config.url.error(&error.to_string()))?;
        }
        Ok(config)
    }

    pub(crate) fn client(
        &self,
        address: &Address,
        account: &RedisConnectionInfo,
    ) -> RedisResult<redis::Client> {
        let address = match address.clone() {
            Address::Socket(path) => ConnectionAddr::Unix(path.into()),
            Address::Tcp(host, port) if self.tls.is_none() => ConnectionAddr::Tcp(host, port),
            Address::Tcp(host, port) => {
                ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
            }
        };
        let info = address
            .into_connection_info()?
            .set_redis_settings(account.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match &self.tls {
            Some(certificates) => redis::Client::build_with_tls(info, certificates.clone()),
            None => redis::Client::open(info),
        }
    }
}

/// Gives the topology and the part of `path` that names the database.
fn topology(url: &mut ServerUrl, form: &str, path: &str) -> Result<(Topology, String)> {
    Ok(match form {
        "unix" => (Topology::Single, String::new()),
        "cluster" => (Topology::Cluster, path.to_owned()),
        "sentinel" => {
            let (service, db) = path.split_once('/').unwrap_or((path, ""));
            if service.is_empty() {
                return Err(url.error("name the service after the hosts, as in /mymaster"));
            }
            let account = account(
                url.take("sentinel_user").as_deref(),
                url.take("sentinel_password").as_deref(),
            );
            (Topology::Sentinel { service: service.to_owned(), account }, db.to_owned())
        }
        _ => (Topology::Single, path.to_owned()),
    })
}

fn seeds(url: &ServerUrl, form: &str) -> Result<Vec<Address>> {
    let default_port = if form == "sentinel" { 26379 } else { 6379 };
    let address = |(host, port): &(String, Option<u16>)| {
        Address::Tcp(host.clone(), port.unwrap_or(default_port))
    };
    match (form, url.hosts.len()) {
        ("unix", 0) if url.path.len() > 1 => Ok(vec![Address::Socket(url.path.clone())]),
        ("unix", _) => {
            Err(url.error("give the socket's absolute path, as in redis+unix:///run/redis.sock"))
        }
        (_, 0) => Err(url.error("name a host")),
        ("", 2..) => Err(url.error("several hosts need redis+sentinel:// or redis+cluster://")),
        _ => Ok(url.hosts.iter().map(address).collect()),
    }
}

fn account(user: Option<&str>, password: Option<&str>) -> RedisConnectionInfo {
    let account = RedisConnectionInfo::default().set_skip_set_lib_name();
    match (user, password) {
        // Without a password the driver would stay the default user.
        (Some(user), password) => account.set_username(user).set_password(password.unwrap_or("")),
        (None, Some(password)) => account.set_password(password),
        (None, None) => account,
    }
}

fn certificates(files: TlsFiles) -> TlsCertificates {
    // The driver panics if the build has two providers and none is installed.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum ciphers, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client_tls =
        files.identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    TlsCertificates { client_tls, root_cert: files.ca }
}
