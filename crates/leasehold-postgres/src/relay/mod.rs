//! A relay inside this process, between the driver and the server.
//!
//! The driver keeps its socket to itself. Its pool waits without limit for the ping of a returned
//! connection, it knows one host, it trusts the system's authorities beside those of `sslrootcert`,
//! it drops the server's warnings, and it has neither channel binding nor TCP keepalives. So it connects
//! to a private Unix socket, and the relay logs in to the server, passes bytes on, and closes a
//! connection that has gone silent or whose commit no standby has confirmed.

mod authentication;
mod listener;
mod login;
mod of_driver;
mod route;
mod silence;
mod tls;
mod unconfirmed;
mod wire;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::AsyncWriteExt;
use tokio::runtime::{self, Handle};
use tokio::task::AbortHandle;
use tokio::time;

pub(crate) use self::authentication::Method;
use self::listener::Listener;
use self::login::Account;
pub(crate) use self::route::{Host, Keepalive, Route};
pub(crate) use self::tls::{Tls, TlsSettings};
use self::wire::Stream;

/// Accepting fails when the process has no file descriptor left.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub(crate) struct Relay {
    route: Arc<Route>,
    listener: Listener,
    /// One for each runtime that has used the store, since any of them may stop or end.
    acceptors: Mutex<Vec<(runtime::Id, AbortHandle)>>,
}

impl Relay {
    pub(crate) fn new(route: Arc<Route>, driver: &PgConnectOptions) -> io::Result<Self> {
        let listener = Listener::bind(driver.get_port())?;
        Ok(Self { route, listener, acceptors: Mutex::default() })
    }

    /// `driver`, made to connect to this relay.
    pub(crate) fn redirect(&self, driver: PgConnectOptions) -> PgConnectOptions {
        driver.socket(self.listener.folder()).ssl_mode(PgSslMode::Disable)
    }

    /// Makes sure that the caller's runtime accepts connections.
    pub(crate) fn serve(&self) {
        let Ok(runtime) = Handle::try_current() else { return };
        let mut acceptors = self.acceptors.lock();
        acceptors.retain(|(_, acceptor)| !acceptor.is_finished());
        if acceptors.iter().any(|(id, _)| *id == runtime.id()) {
            return;
        }
        let Ok(acceptor) = self.listener.acceptor() else { return };
        let route = Arc::clone(&self.route);
        let task = runtime.spawn(async move {
            loop {
                match acceptor.accept().await {
                    Ok(Some(driver)) => drop(tokio::spawn(carry(driver, Arc::clone(&route)))),
                    Ok(None) => {}
                    Err(_) => time::sleep(PAUSE_AFTER_FAILURE).await,
                }
            }
        });
        acceptors.push((runtime.id(), task.abort_handle()));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.acceptors.get_mut().iter().for_each(|(_, acceptor)| acceptor.abort());
    }
}

/// One connection, from its login to its end.
async fn carry(mut driver: Stream, route: Arc<Route>) -> io::Result<()> {
    let account = Account::ask(&mut driver).await?;
    match login::to_primary(&route, &account).await {
        Ok(session) => {
            driver.write_all(&session.greeting).await?;
            silence::pass_on(driver, session, &route, &account).await
        }
        Err(failure) => driver.write_all(&failure.encode()).await,
    }
}
