//! Just enough of RESP and HTTP/2 to see where a client's messages begin and end.

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const FRAME_HEADER_BYTES: usize = 9;
const FRAME_HEADERS: u8 = 1;
const FRAME_RST_STREAM: u8 = 3;
const FRAME_GOAWAY: u8 = 7;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Kind {
    /// A request, or the start of one.
    Request,
    /// Withdraws requests sent earlier.
    Cancellation,
    Other,
}

#[derive(Clone, Copy, Default)]
enum Protocol {
    #[default]
    Undecided,
    Resp,
    Http2,
    Opaque,
}

/// Cuts a client's bytes into messages.
#[derive(Default)]
pub(super) struct Splitter {
    protocol: Protocol,
    incomplete: Vec<u8>,
}

impl Splitter {
    /// Calls `found` with each message that `bytes` completes.
    pub(super) fn feed(&mut self, bytes: &[u8], mut found: impl FnMut(Kind, &[u8])) {
        self.incomplete.extend_from_slice(bytes);
        let mut start = 0;
        while let Some((kind, length)) = self.protocol.first_message(&self.incomplete[start..]) {
            found(kind, &self.incomplete[start..start + length]);
            start += length;
        }
        self.incomplete.drain(..start);
    }
}

impl Protocol {
    /// The kind and length of the first message, once all of it is there.
    fn first_message(&mut self, bytes: &[u8]) -> Option<(Kind, usize)> {
        match (*self, bytes.first()?) {
            (Self::Undecided, _) if bytes.starts_with(HTTP2_PREFACE) => {
                *self = Self::Http2;
                Some((Kind::Other, HTTP2_PREFACE.len()))
            }
            (Self::Undecided, _) if HTTP2_PREFACE.starts_with(bytes) => None,
            (Self::Undecided | Self::Resp, b'*') => {
                *self = Self::Resp;
                Some((Kind::Request, resp_command_length(bytes)?))
            }
            (Self::Http2, _) => http2_frame(bytes),
            _ => {
                *self = Self::Opaque;
                Some((Kind::Request, bytes.len()))
            }
        }
    }
}

fn http2_frame(bytes: &[u8]) -> Option<(Kind, usize)> {
    let &[high, middle, low, frame_type] = bytes.first_chunk()?;
    let length = FRAME_HEADER_BYTES + u32::from_be_bytes([0, high, middle, low]) as usize;
    let kind = match frame_type {
        FRAME_HEADERS => Kind::Request,
        FRAME_RST_STREAM | FRAME_GOAWAY => Kind::Cancellation,
        _ => Kind::Other,
    };
    (length <= bytes.len()).then_some((kind, length))
}

/// A command is `*COUNT\r\n`, then `$LENGTH\r\nBYTES\r\n` for each word.
fn resp_command_length(bytes: &[u8]) -> Option<usize> {
    let (words, mut end) = resp_header(bytes)?;
    for _ in 0..words {
        let (word_length, header_length) = resp_header(bytes.get(end..)?)?;
        end += header_length + word_length + 2;
    }
    (end <= bytes.len()).then_some(end)
}

/// The number on the first line, and that line's length.
fn resp_header(bytes: &[u8]) -> Option<(usize, usize)> {
    let end = bytes.windows(2).position(|pair| pair == b"\r\n")?;
    Some((str::from_utf8(bytes.get(1..end)?).ok()?.parse().ok()?, end + 2))
}
