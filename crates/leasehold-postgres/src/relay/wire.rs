//! The little of PostgreSQL's protocol that the relay must read: a message is a tag, a length and a body.

use std::io;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::errors::{CANNOT_CONNECT, CANNOT_CONNECT_NOW, NOT_TRUSTED};

/// Of a message during login.
const MAX_BODY_BYTES: u32 = 64 << 10;
/// Of the replies to one request during login.
pub(super) const MAX_MESSAGES: usize = 1000;

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}
pub(super) type Stream = Box<dyn Socket>;

/// Why there is no connection, as the server said it or would have.
pub(super) struct Failure {
    pub(super) code: String,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    pub(super) fn unexpected() -> Self {
        Self::new(CANNOT_CONNECT, "the server does not speak PostgreSQL's protocol")
    }

    fn decode(body: &[u8]) -> Self {
        let field = |tag| body.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(&[tag]));
        let text = |tag| String::from_utf8_lossy(field(tag).unwrap_or_default());
        Self::new(&text(b'C'), text(b'M'))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { code, message } = self;
        encode(b'E', format!("SFATAL\0VFATAL\0C{code}\0M{message}\0\0").as_bytes())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let code = match error.kind() {
            _ if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => NOT_TRUSTED,
            // The driver's pool tries again after this one, as after a refusal that it sees itself.
            io::ErrorKind::ConnectionRefused => CANNOT_CONNECT_NOW,
            _ => CANNOT_CONNECT,
        };
        Self::new(code, error.to_string())
    }
}

pub(super) fn encode(tag: u8, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap_or(u32::MAX);
    [&[tag][..], &length.to_be_bytes(), body].concat()
}

/// What follows a tag. The first message of a connection has none.
pub(super) async fn read_body(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let length = stream.read_u32().await?.checked_sub(4).filter(|it| *it <= MAX_BODY_BYTES);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    stream.read_exact(&mut body).await?;
    Ok(body)
}

/// The server's next message, unless that is an error.
pub(super) async fn receive(server: &mut Stream) -> Result<(u8, Vec<u8>), Failure> {
    match (server.read_u8().await?, read_body(server).await?) {
        (b'E', body) => Err(Failure::decode(&body)),
        message => Ok(message),
    }
}

pub(super) async fn send(
    server: &mut Stream,
    write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
) -> io::Result<()> {
    let mut message = BytesMut::new();
    write(&mut message)?;
    server.write_all(&message).await?;
    server.flush().await
}

/// Runs statements whose last row has one column, and gives that.
pub(super) async fn ask(server: &mut Stream, sql: &str) -> Result<String, Failure> {
    send(server, |message| frontend::query(sql, message)).await?;
    let mut answer = String::new();
    for _ in 0..MAX_MESSAGES {
        match receive(server).await? {
            // After the number of columns, and the length of the first.
            (b'D', row) => {
                answer = String::from_utf8_lossy(row.get(6..).unwrap_or_default()).into()
            }
            (b'Z', _) => return Ok(answer),
            _ => {}
        }
    }
    Err(Failure::unexpected())
}

/// Finds the messages in bytes that come in pieces.
#[derive(Default)]
pub(super) struct Framing {
    header: Vec<u8>,
    tag: u8,
    body_left: usize,
}

/// As much of one message as has come at once.
pub(super) struct Piece<'a> {
    pub(super) tag: u8,
    pub(super) body: &'a [u8],
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Framing {
    /// Takes the next piece off `bytes`. A message's first comes as soon as its header is complete.
    pub(super) fn next<'a>(&mut self, bytes: &mut &'a [u8]) -> Option<Piece<'a>> {
        let is_first = self.body_left == 0;
        if is_first {
            self.header.extend(bytes.split_off(..bytes.len().min(5 - self.header.len()))?);
            let [tag, a, b, c, d] = self.header[..] else { return None };
            self.body_left = (u32::from_be_bytes([a, b, c, d]) as usize).saturating_sub(4);
            self.tag = tag;
            self.header.clear();
        } else if bytes.is_empty() {
            return None;
        }
        let body = bytes.split_off(..bytes.len().min(self.body_left))?;
        self.body_left -= body.len();
        Some(Piece { tag: self.tag, body, is_first, is_last: self.body_left == 0 })
    }

    /// Calls `found` with the tag of each message whose header ends in `bytes`.
    pub(super) fn scan(&mut self, mut bytes: &[u8], mut found: impl FnMut(u8)) {
        while let Some(piece) = self.next(&mut bytes) {
            if piece.is_first {
                found(piece.tag);
            }
        }
    }

    pub(super) fn is_between_messages(&self) -> bool {
        self.header.is_empty() && self.body_left == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_they_are_cut() {
        let like_a_sync = encode(b'S', b"");
        let bytes = [encode(b'Q', &like_a_sync), like_a_sync, encode(b'B', &[7; 300])].concat();
        for size in 1..=bytes.len() {
            let (mut framing, mut tags) = (Framing::default(), Vec::new());
            bytes.chunks(size).for_each(|piece| framing.scan(piece, |tag| tags.push(tag)));
            assert_eq!(tags, b"QSB");
            assert!(framing.is_between_messages());
        }
    }
}
