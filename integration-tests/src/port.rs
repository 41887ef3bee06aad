//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use tokio::net::TcpSocket;

/// Below the default ephemeral ranges of Linux and macOS, even with `CLUSTER_BUS_OFFSET` added, so
/// that no outgoing connection takes the port of a killed server.
const CANDIDATES: Range<u16> = 12_000..22_000;
const CLUSTER_BUS_OFFSET: u16 = 10_000;
const ATTEMPTS: usize = 1_000;

/// A TCP port on 127.0.0.1 that no other fixture, in any process, gets until this is dropped.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number serves as a lock, which the kernel frees if we die.
    _lock: UdpSocket,
}

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Self {
        search(Self::try_reserve)
    }

    /// Reserves a port for a Redis Cluster node, and the bus port that Redis derives from it.
    pub fn reserve_with_cluster_bus() -> (Self, Self) {
        search(|number| {
            Self::try_reserve(number).zip(Self::try_reserve(number + CLUSTER_BUS_OFFSET))
        })
    }

    /// 127.0.0.1 and this port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.address.port()
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address).ok()?;
        // Other programs know nothing of the lock. The probe does not listen, so a copy of it in
        // a child that another thread is just forking cannot get in the server's way.
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind(address).ok()?;
        Some(Self { address, _lock: lock })
    }
}

fn search<T>(reserve: impl Fn(u16) -> Option<T>) -> T {
    (0..ATTEMPTS)
        .find_map(|_| reserve(rand::random_range(CANDIDATES)))
        .unwrap_or_else(|| panic!("no free port on 127.0.0.1 in {CANDIDATES:?}"))
}
