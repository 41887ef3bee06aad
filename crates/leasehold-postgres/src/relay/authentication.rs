//! Answering the server's request for a password.

use std::io;

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use ring::digest::{SHA256, SHA384, SHA512, digest};
use rustls::pki_types::alg_id;

use super::login::Account;
use super::route::Route;
use super::wire::{Failure, Stream, receive, send};
use crate::errors::{NOT_TRUSTED, WRONG_URL};

/// The codes in the server's messages.
pub(super) const ACCEPTED: u32 = 0;
pub(super) const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    None,
    Password,
    Md5,
    Scram,
}

impl Method {
    pub(crate) const ALL: [Self; 4] = [Self::None, Self::Password, Self::Md5, Self::Scram];

    /// As in `require_auth`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Password => "password",
            Self::Md5 => "md5",
            Self::Scram => "scram-sha-256",
        }
    }
}

/// Ends when the server has accepted the account. `certificate` is the server's.
pub(super) async fn authenticate(
    server: &mut Stream,
    certificate: Option<&[u8]>,
    route: &Route,
    account: &Account,
) -> Result<(), Failure> {
    let (code, data) = request(server).await?;
    let method = match code {
        ACCEPTED => Method::None,
        CLEARTEXT => Method::Password,
        MD5 => Method::Md5,
        SASL => Method::Scram,
        _ => return Err(Failure::new(WRONG_URL, "the server's way to log in is not supported")),
    };
    let unmet = |option| {
        let message =
            format!("the server's way to log in ({}) does not meet {option}", method.name());
        Failure::new(NOT_TRUSTED, message)
    };
    let offers_binding =
        data.split(|byte| *byte == 0).any(|it| it == SCRAM_SHA_256_PLUS.as_bytes());
    let bound_to = certificate.filter(|_| route.binds_channel && code == SASL && offers_binding);
    if route.binds_channel && bound_to.is_none() {
        return Err(unmet("channel_binding=require, which needs scram-sha-256 over TLS"));
    }
    if !route.methods.contains(&method) {
        return Err(unmet("require_auth"));
    }
    let password = &account.password;
    match method {
        Method::None => return Ok(()),
        Method::Password => send(server, |it| frontend::password_message(password, it)).await?,
        Method::Md5 => {
            let salt = data.try_into().map_err(|_| Failure::unexpected())?;
            let hash = md5_hash(account.user(), password, salt);
            send(server, |it| frontend::password_message(hash.as_bytes(), it)).await?;
        }
        Method::Scram => scram(server, password, bound_to).await?,
    }
    expect(server, ACCEPTED).await.map(drop)
}

async fn scram(
    server: &mut Stream,
    password: &[u8],
    bound_to: Option<&[u8]>,
) -> Result<(), Failure> {
    let (mechanism, binding) = match bound_to {
        Some(certificate) => {
            (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(end_point(certificate)))
        }
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password, binding);
    send(server, |it| frontend::sasl_initial_response(mechanism, scram.message(), it)).await?;
    let challenge = expect(server, SASL_CONTINUE).await?;
    // Thousands of hashes would hold up the runtime's other tasks.
    let hashing = tokio::task::spawn_blocking(move || scram.update(&challenge).map(|()| scram));
    let mut scram = hashing.await.map_err(io::Error::other)??;
    send(server, |it| frontend::sasl_response(scram.message(), it)).await?;
    let proof = expect(server, SASL_FINAL).await?;
    scram.finish(&proof).map_err(|error| Failure::new(NOT_TRUSTED, error.to_string()))
}

/// The certificate's hash, by its signature's function if that is stronger than SHA-256 (RFC 5929).
/// A wrong function only fails the login.
fn end_point(certificate: &[u8]) -> Vec<u8> {
    let stronger = [
        (&SHA384, [alg_id::ECDSA_SHA384, alg_id::RSA_PKCS1_SHA384, alg_id::RSA_PSS_SHA384]),
        (&SHA512, [alg_id::ECDSA_SHA512, alg_id::RSA_PKCS1_SHA512, alg_id::RSA_PSS_SHA512]),
    ];
    let is_named = |id: &[u8]| certificate.windows(id.len()).any(|bytes| bytes == id);
    let found = stronger.iter().find(|(_, ids)| ids.iter().any(|id| is_named(id)));
    digest(found.map_or(&SHA256, |(function, _)| function), certificate).as_ref().to_vec()
}

async fn request(server: &mut Stream) -> Result<(u32, Vec<u8>), Failure> {
    let (tag, body) = receive(server).await?;
    let request = body.split_first_chunk().filter(|_| tag == b'R');
    let (code, data) = request.ok_or_else(Failure::unexpected)?;
    Ok((u32::from_be_bytes(*code), data.to_vec()))
}

async fn expect(server: &mut Stream, expected: u32) -> Result<Vec<u8>, Failure> {
    let (code, data) = request(server).await?;
    if code == expected { Ok(data) } else { Err(Failure::unexpected()) }
}
