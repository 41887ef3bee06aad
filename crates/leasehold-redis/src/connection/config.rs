//! What a URL says, or what is known of the application's pool or client.

use std::fmt;
use std::sync::Arc;

use leasehold::adapter::{ServerUrl, pasted_url};
use leasehold::{Error, Result};
use redis::{ConnectionAddr, RedisConnectionInfo, StreamingCredentialsProvider};

use super::connector::{Connector, Given};
use super::options::{ClientOptions, take_flag, take_given};
use super::tls::Tls;

const OPTIONS: &str = "db, replicas, ca, cert, key, tls_server_name, sentinel_user, \
                       sentinel_password, username, password, client_name, socket_timeout, \
                       socket_connect_timeout, health_check_interval, ssl_cert_reqs, \
                       ssl_check_hostname, ssl_ca_certs, ssl_certfile or ssl_keyfile";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Address {
    Tcp(String, u16),
    Socket(String),
    /// Only the application's pool or client knows it.
    Hidden,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(f, "{}:{port}", host.escape_debug()),
            Self::Socket(path) => path.escape_debug().fmt(f),
            Self::Hidden => f.write_str("the address of the given pool or client"),
        }
    }
}

pub(crate) enum Topology {
    Single,
    Sentinel { service: String, account: RedisConnectionInfo },
    Cluster,
}

pub(super) enum Source {
    Url(ServerUrl),
    Given(Given),
}

pub(crate) struct Config {
    pub(super) source: Source,
    pub(crate) topology: Topology,
    /// The server, the sentinels, or some nodes of the cluster.
    pub(crate) seeds: Vec<Address>,
    pub(crate) account: RedisConnectionInfo,
    /// Takes the place of the account's user and password.
    pub(super) credentials: Option<Arc<dyn StreamingCredentialsProvider>>,
    /// How many must acknowledge a grant or a write.
    pub(crate) replicas: u16,
    pub(super) tls: Option<Tls>,
    pub(super) client: ClientOptions,
}

impl Config {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(&without_fragment(pasted_url(url)?))?;
        let (scheme, path) = (url.scheme.clone(), url.path.clone());
        let (with_tls, form) = match scheme.split_once('+').unwrap_or((&scheme, "")) {
            // Celery's spelling and redis-py's.
            ("redis", "socket") | ("unix", "") => (false, "unix"),
            ("redis" | "valkey", form @ ("" | "unix" | "sentinel" | "cluster")) => (false, form),
            ("rediss" | "valkeys", form @ ("" | "sentinel" | "cluster")) => (true, form),
            _ => return Err(url.error("start it with redis://, rediss://, redis+unix://, redis+sentinel:// or redis+cluster://")),
        };
        let (topology, db) = topology(&mut url, form, path.trim_matches('/'))?;
        let db = url.take("db").or_else(|| url.take("virtual_host")).unwrap_or(db);
        let db = if db.is_empty() { Ok(0) } else { db.parse::<u16>() };
        let db = db.map_err(|_| url.error("the database must be a number, as in /0"))?;
        if form == "cluster" && db != 0 {
            return Err(url.error("a cluster has only database 0: leave the number out"));
        }
        let replicas = url.take("replicas").map_or(Ok(0), |count| count.parse());
        let replicas =
            replicas.map_err(|_| url.error("replicas must be a count, as in ?replicas=1"))?;
        let (tls, client) = (tls(&mut url, with_tls, form)?, ClientOptions::take(&mut url)?);
        let account = own_account(&mut url).set_db(db.into());
        url.refuse_other_options(OPTIONS)?;
        let (seeds, source) = (seeds(&url, form)?, Source::Url(url));
        Ok(Self { seeds, source, topology, account, credentials: None, replicas, tls, client })
    }

    pub(super) fn given(Connector(given): Connector) -> Self {
        let address = match &given {
            Given::Client(client) => match client.get_connection_info().addr() {
                ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                    Address::Tcp(host.clone(), *port)
                }
                _ => Address::Hidden,
            },
            _ => Address::Hidden,
        };
        let is_cluster = matches!(given, Given::Cluster(_));
        Self {
            source: Source::Given(given),
            topology: if is_cluster { Topology::Cluster } else { Topology::Single },
            seeds: vec![address],
            account: RedisConnectionInfo::default(),
            credentials: None,
            replicas: 0,
            tls: None,
            client: ClientOptions { name: None, connect_timeout: None },
        }
    }

    pub(super) fn url(&self) -> Option<&ServerUrl> {
        match &self.source {
            Source::Url(url) => Some(url),
            Source::Given(_) => None,
        }
    }

    pub(super) fn error(&self, fault: &str) -> Error {
        self.url().map_or_else(|| Error::invalid(fault), |url| url.error(fault))
    }

    /// The server is of another `form`, such as `cluster`, than the URL says.
    pub(super) fn wrong_form(&self, cause: &str, form: &str) -> Error {
        let Some(url) = self.url() else {
            let kind = if form.is_empty() { "one server" } else { form };
            return self.error(&format!("{cause}; give a pool or a client for {kind}"));
        };
        let to_write = url.shown_with_scheme(&scheme(url, self.tls.is_some(), form));
        let rest = match (&self.topology, form) {
            (_, "sentinel") => " with the service's name as its path, as in /mymaster",
            (Topology::Sentinel { .. }, _) => " without the service's name",
            (_, "") if self.seeds.len() > 1 => " with one host",
            _ => "",
        };
        url.error(&format!("{cause}; write {to_write}{rest}"))
    }

    /// The server at `address` uses TLS and the URL does not, or the reverse.
    pub(super) fn wrong_protocol(&self, url: &ServerUrl, address: &Address) -> Error {
        let form = url.scheme.split_once('+').map_or("", |(_, form)| form);
        let to_write = url.shown_with_scheme(&scheme(url, self.tls.is_none(), form));
        let cause = if self.tls.is_some() { "does not use TLS" } else { "uses TLS" };
        if !self.seeds.contains(address) {
            let fix = "have the servers announce their ports of the same kind as the URL's";
            return url.error(&format!("the announced server at {address} {cause}; {fix}"));
        }
        url.error(&format!("the server at {address} {cause}; write {to_write}"))
    }
}

/// The `redis` crate's own URLs turn verification off with `#insecure`.
fn without_fragment(url: &str) -> String {
    match url.strip_suffix("#insecure").filter(|url| !url.contains('?')) {
        Some(url) => format!("{url}?ssl_cert_reqs=none"),
        None => url.to_owned(),
    }
}

fn scheme(url: &ServerUrl, with_tls: bool, form: &str) -> String {
    let server = if url.scheme.starts_with("valkey") { "valkey" } else { "redis" };
    let (tls, plus) = (if with_tls { "s" } else { "" }, if form.is_empty() { "" } else { "+" });
    [server, tls, plus, form].concat()
}

fn tls(url: &mut ServerUrl, with_tls: bool, form: &str) -> Result<Option<Tls>> {
    let flag = take_flag(url, "ssl")?;
    if with_tls {
        return match flag {
            Some(false) => Err(url.error(&format!(
                "ssl=false contradicts the scheme; write {}",
                url.shown_without("ssl")
            ))),
            _ => Tls::take(url).map(Some),
        };
    }
    let Some(option) = Tls::first_option(url).or((flag == Some(true)).then_some("ssl")) else {
        return Ok(None);
    };
    let to_write = match form {
        "unix" => url.shown_without(option),
        _ => url.shown_with_scheme(&scheme(url, true, form)),
    };
    let option = option.escape_debug();
    Err(url.error(&format!("{option} needs the TLS form of the scheme; write {to_write}")))
}

/// What precedes the `@` counts first, as in redis-py. `user` and `pass` are the `redis` crate's.
fn own_account(url: &mut ServerUrl) -> RedisConnectionInfo {
    let user = take_given(url, "username").or_else(|| take_given(url, "user"));
    let password = take_given(url, "password").or_else(|| take_given(url, "pass"));
    account(
        url.user.as_deref().or(user.as_deref()),
        url.password.as_deref().or(password.as_deref()),
    )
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
        (_, 0) => Err(url.error("name a host, as in redis://localhost")),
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
