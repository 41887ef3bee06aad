//! Finds out why a connection was closed or ignored, by knocking again without the driver.
//!
//! A server that is full writes its reason and closes, and the driver drops a reply that it did not
//! ask for. A server that disagrees about TLS says nothing at all. No knock carries a password.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::config::Address;
use super::tls::provider;

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
const ENOUGH_BYTES: usize = 1024;

pub(super) enum Answer {
    /// Redis without TLS, which serves or asks for a login.
    Plain,
    /// Redis without TLS gave this error reply.
    Refusal(String),
    Tls,
}

/// The first answer to a plain `PING` or, if `may_be_tls`, to the start of a TLS handshake.
/// The caller sets the time limit.
pub(super) async fn knock(address: &Address, may_be_tls: bool) -> Option<Answer> {
    let knocks = [Some(PING.to_vec()), may_be_tls.then(|| client_hello(address)).flatten()];
    let answers = knocks.into_iter().flatten().map(|knock| {
        async move { first_bytes(address, &knock).await.as_deref().and_then(read).ok_or(()) }
            .boxed()
    });
    select_ok(answers).await.ok().map(|(answer, _)| answer)
}

fn read(bytes: &[u8]) -> Option<Answer> {
    match bytes {
        // A TLS alert or handshake record.
        [21 | 22, 3, ..] => Some(Answer::Tls),
        [b'-', reply @ ..] => {
            let reply = String::from_utf8_lossy(reply).lines().next()?.to_owned();
            let wants_login = reply.starts_with("NOAUTH") || reply.starts_with("NOPERM");
            Some(if wants_login { Answer::Plain } else { Answer::Refusal(reply) })
        }
        _ => bytes.starts_with(b"+PONG").then_some(Answer::Plain),
    }
}

fn client_hello(address: &Address) -> Option<Vec<u8>> {
    let Address::Tcp(host, _) = address else { return None };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()));
    let builder = builder.with_safe_default_protocol_versions().ok()?;
    let config = builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    let (name, mut hello) = (ServerName::try_from(host.clone()).ok()?, Vec::new());
    ClientConnection::new(Arc::new(config), name).ok()?.write_tls(&mut hello).ok()?;
    Some(hello)
}

async fn first_bytes(address: &Address, knock: &[u8]) -> Option<Vec<u8>> {
    match address {
        Address::Tcp(host, port) => {
            exchange(TcpStream::connect((host.as_str(), *port)).await.ok()?, knock).await
        }
        #[cfg(unix)]
        Address::Socket(path) => {
            exchange(tokio::net::UnixStream::connect(path).await.ok()?, knock).await
        }
        _ => None,
    }
}

async fn exchange(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    knock: &[u8],
) -> Option<Vec<u8>> {
    // The server may have written its reason and closed already.
    let _ = stream.write_all(knock).await;
    let mut bytes = Vec::with_capacity(ENOUGH_BYTES);
    stream.read_buf(&mut bytes).await.ok().map(|_| bytes)
}
