//! Finding the primary among a URL's hosts, and logging in to it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sqlx::postgres::PgSslMode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{self, Instant};

use super::authentication::{ACCEPTED, CLEARTEXT, authenticate};
use super::route::{Host, Route};
use super::wire::{Failure, MAX_MESSAGES, Stream, ask, encode, read_body, receive, send};
use crate::errors::{CANNOT_CONNECT, READ_ONLY, may_pass};
use crate::primary;

/// While there is another host to try, or a silent one would use up the operation's timeout.
const EARLIER_HOST_TIMEOUT: Duration = Duration::from_secs(2);
/// Without `connect_timeout`.
const LAST_HOST_TIMEOUT: Duration = Duration::from_secs(10);

/// Who the driver wants to be. It is asked each time, since the application may rotate the password.
pub(super) struct Account {
    /// The body of the driver's first message: a version, and then names and values.
    startup: Vec<u8>,
    pub(super) password: Vec<u8>,
}

impl Account {
    pub(super) async fn ask(driver: &mut Stream) -> io::Result<Self> {
        let startup = read_body(driver).await?;
        driver.write_all(&encode(b'R', &CLEARTEXT.to_be_bytes())).await?;
        driver.read_u8().await?;
        let mut password = read_body(driver).await?;
        password.pop();
        Ok(Self { startup, password })
    }

    pub(super) fn user(&self) -> &[u8] {
        let mut words = self.startup.get(4..).unwrap_or_default().split(|byte| *byte == 0);
        let mut pairs = std::iter::from_fn(|| words.next().zip(words.next()));
        pairs.find(|(name, _)| *name == b"user").map_or(b"", |(_, user)| user)
    }
}

pub(super) struct Session {
    pub(super) server: Stream,
    /// All that the driver would have got from the server after its password.
    pub(super) greeting: Vec<u8>,
    /// The condition for its row in `pg_stat_activity`. `None` behind a pooler, where it has none.
    pub(super) identity: Option<String>,
    pub(super) login_time: Duration,
}

pub(super) async fn to_primary(route: &Route, account: &Account) -> Result<Session, Failure> {
    let hosts = route.hosts.iter().enumerate().cycle().skip(route.first.load(Relaxed));
    let mut failures = Vec::new();
    for (left, (place, host)) in (0..route.hosts.len()).rev().zip(hosts) {
        let timeout = route.connect_timeout.unwrap_or(LAST_HOST_TIMEOUT);
        let timeout = if left == 0 { timeout } else { timeout.min(EARLIER_HOST_TIMEOUT) };
        let failure = match time::timeout(timeout, to_host(host, route, account)).await {
            Ok(Ok(session)) => {
                route.first.store(place, Relaxed);
                return Ok(session);
            }
            Ok(Err(failure)) if route.hosts.len() == 1 => return Err(failure),
            Ok(Err(failure)) => failure,
            Err(_) => {
                // It comes last the next time, and so has longer.
                let _ = route.first.compare_exchange(place, place + 1, Relaxed, Relaxed);
                Failure::new(CANNOT_CONNECT, format!("no answer within {timeout:?}"))
            }
        };
        failures.push(Failure::new(&failure.code, format!("{host}: {}", failure.message)));
    }
    let lasting = failures.iter().find(|failure| !may_pass(&failure.code));
    let code = lasting.or(failures.first()).map_or(CANNOT_CONNECT, |failure| &failure.code);
    let messages: Vec<&str> = failures.iter().map(|failure| &*failure.message).collect();
    Err(Failure::new(code, messages.join("; ")))
}

async fn to_host(host: &Host, route: &Route, account: &Account) -> Result<Session, Failure> {
    match route.tls.mode() {
        _ if host.is_socket() => log_in(host, false, route, account).await,
        PgSslMode::Disable => log_in(host, false, route, account).await,
        PgSslMode::Allow => match log_in(host, false, route, account).await {
            Err(failure) if failure.code == "28000" => log_in(host, true, route, account).await,
            plain => plain,
        },
        _ => log_in(host, true, route, account).await,
    }
}

async fn log_in(
    host: &Host,
    asks_for_tls: bool,
    route: &Route,
    account: &Account,
) -> Result<Session, Failure> {
    let started = Instant::now();
    let (mut server, mut certificate) = (host.connect(&route.keepalive).await?, None);
    if asks_for_tls {
        (server, certificate) = route.tls.start(server, &host.name).await?;
    }
    // This message has no tag.
    let startup = encode(0, &account.startup).split_off(1);
    send(&mut server, |message| {
        message.extend(startup);
        Ok(())
    })
    .await?;
    authenticate(&mut server, certificate.as_deref(), route, account).await?;
    let (greeting, announced_pid) = greeting(&mut server).await?;
    let sql = format!(
        "SET LOCAL statement_timeout = 0; {}; SELECT concat_ws(' ', pg_backend_pid(), \
            extract(epoch FROM now()), extract(epoch FROM pg_postmaster_start_time()))",
        primary::check(route.writable_by_default)
    );
    let answer = ask(&mut server, &sql).await.map_err(|failure| {
        let reason = primary::reason(&failure.code, &failure.message);
        reason.map_or(failure, |reason| Failure::new(READ_ONLY, reason))
    })?;
    let identity = identity(&answer, announced_pid);
    Ok(Session { server, greeting, identity, login_time: started.elapsed() })
}

async fn greeting(server: &mut Stream) -> Result<(Vec<u8>, Option<u32>), Failure> {
    let (mut greeting, mut pid) = (encode(b'R', &ACCEPTED.to_be_bytes()), None);
    for _ in 0..MAX_MESSAGES {
        let (tag, body) = receive(server).await?;
        greeting.extend(encode(tag, &body));
        match tag {
            b'K' => pid = body.first_chunk().copied().map(u32::from_be_bytes),
            b'Z' => return Ok((greeting, pid)),
            _ => {}
        }
    }
    Err(Failure::unexpected())
}

/// A pooler announces a process id of its own making. The times rule out a later session, and
/// another server.
fn identity(answer: &str, announced_pid: Option<u32>) -> Option<String> {
    let [pid, now, server_start] = answer.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let is_numbers = answer.chars().all(|c| c.is_ascii_digit() || ". ".contains(c));
    (is_numbers && pid.parse() == Ok(announced_pid?)).then(|| {
        format!(
            "pid = {pid} AND extract(epoch FROM backend_start) <= {now} \
             AND extract(epoch FROM pg_postmaster_start_time()) = {server_start}"
        )
    })
}
