//! The hosts of a URL, and how to reach them.

use std::net::IpAddr;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use std::{fmt, io};

use socket2::{SockRef, TcpKeepalive};
use sqlx::postgres::PgConnectOptions;
use tokio::net::TcpStream;

use super::authentication::Method;
use super::tls::Tls;
use super::wire::Stream;

pub(crate) struct Route {
    pub(crate) hosts: Vec<Host>,
    /// For each host.
    pub(crate) connect_timeout: Option<Duration>,
    /// Whether a server is passed over if this role's transactions are read-only there by default.
    pub(crate) writable_by_default: bool,
    pub(super) tls: Tls,
    pub(super) keepalive: Keepalive,
    pub(super) methods: Vec<Method>,
    pub(super) binds_channel: bool,
    /// The place in `hosts` of the one to try first.
    pub(super) first: AtomicUsize,
}

impl Route {
    pub(crate) fn new(hosts: Vec<Host>, tls: Tls) -> Self {
        Self {
            hosts,
            connect_timeout: None,
            writable_by_default: false,
            tls,
            keepalive: Keepalive::default(),
            methods: Method::ALL.to_vec(),
            binds_channel: false,
            first: AtomicUsize::new(0),
        }
    }

    pub(crate) fn connect_timeout(self, connect_timeout: Option<Duration>) -> Self {
        Self { connect_timeout, ..self }
    }

    pub(crate) fn keepalive(self, keepalive: Keepalive) -> Self {
        Self { keepalive, ..self }
    }

    pub(crate) fn writable_by_default(self, writable_by_default: bool) -> Self {
        Self { writable_by_default, ..self }
    }

    pub(crate) fn authentication(self, methods: Vec<Method>, binds_channel: bool) -> Self {
        Self { methods, binds_channel, ..self }
    }

    /// Whether the driver alone would miss a host, or a protection.
    pub(crate) fn needs_relay(&self) -> bool {
        self.hosts.len() > 1
            || self.binds_channel
            || self.methods != Method::ALL
            || self.tls.needs_relay()
    }
}

pub(crate) struct Host {
    /// Or the folder of a Unix socket.
    pub(crate) name: String,
    /// In place of looking the name up.
    pub(crate) address: Option<IpAddr>,
    pub(crate) port: u16,
}

impl Host {
    pub(crate) fn of_driver(driver: &PgConnectOptions, address: Option<IpAddr>, port: u16) -> Self {
        let socket = driver.get_socket().map(|folder| folder.display().to_string());
        let name = socket.unwrap_or_else(|| driver.get_host().trim_matches(['[', ']']).to_owned());
        Self { name, address, port }
    }

    pub(crate) fn is_socket(&self) -> bool {
        // The second is Linux's name for a socket without a file, such as another relay's.
        self.name.starts_with(['/', '\0'])
    }

    pub(super) async fn connect(&self, keepalive: &Keepalive) -> io::Result<Stream> {
        #[cfg(unix)]
        if self.is_socket() {
            let path = format!("{}/.s.PGSQL.{}", self.name, self.port);
            return Ok(Box::new(tokio::net::UnixStream::connect(path).await?));
        }
        let stream = match self.address {
            Some(address) => TcpStream::connect((address, self.port)).await?,
            None => TcpStream::connect((&*self.name, self.port)).await?,
        };
        stream.set_nodelay(true)?;
        if let Err(error) = keepalive.apply(&SockRef::from(&stream)) {
            tracing::warn!(%error, "could not set TCP keepalives");
        }
        Ok(Box::new(stream))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name.escape_debug(), self.port)
    }
}

/// TCP's own probes. They find a peer that is gone, even behind a statement that may run for hours.
pub(crate) struct Keepalive {
    pub(crate) is_on: bool,
    pub(crate) idle: Duration,
    pub(crate) interval: Duration,
    pub(crate) count: u32,
    pub(crate) user_timeout: Option<Duration>,
}

impl Default for Keepalive {
    /// The system's default is two hours.
    fn default() -> Self {
        let (idle, interval) = (Duration::from_secs(15), Duration::from_secs(5));
        Self { is_on: true, idle, interval, count: 3, user_timeout: None }
    }
}

impl Keepalive {
    fn apply(&self, socket: &SockRef<'_>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(self.user_timeout)?;
        let probes = TcpKeepalive::new().with_time(self.idle);
        #[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))]
        let probes = probes.with_interval(self.interval).with_retries(self.count);
        if self.is_on { socket.set_tcp_keepalive(&probes) } else { Ok(()) }
    }
}
