//! A file that holds a URL, such as a container's secret.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use leasehold::adapter::redact;
use leasehold::{Error, Result};

const MAX_BYTES: usize = 64 << 10;

/// The URL in the file that `variable` names. No error repeats what the file holds.
pub fn read(variable: &str, path: &Path, timeout: Duration) -> Result<String> {
    let bytes = read_within(path, timeout).map_err(|error| format!("cannot be read: {error}"));
    bytes.and_then(|bytes| url_in(&bytes).map_err(String::from)).map_err(|fault| {
        // The variable may hold the URL itself by mistake.
        let path = redact(&path.to_string_lossy());
        Error::invalid(format!("{variable} names the file {path:?}, which {fault}"))
    })
}

/// The path by which a child finds the file, unless it can be read only once or only by us.
pub fn for_children(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let is_descriptor = ["/dev/fd", "/dev/stdin", "/proc"].iter().any(|it| path.starts_with(it));
    (path.is_file() && !is_descriptor).then_some(path)
}

/// A pipe that nobody writes to would block for ever.
fn read_within(path: &Path, timeout: Duration) -> io::Result<Vec<u8>> {
    let (path, (sender, receiver)) = (path.to_owned(), mpsc::channel());
    let read = move || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    std::thread::Builder::new().spawn(move || sender.send(read()))?;
    receiver.recv_timeout(timeout).unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

fn url_in(bytes: &[u8]) -> Result<String, &'static str> {
    if bytes.len() > MAX_BYTES {
        return Err("is over 64 KiB: it must hold one URL and nothing else");
    }
    let text = match bytes {
        // UTF-16, which is what Windows PowerShell's `>` writes.
        [0xff, 0xfe, rest @ ..] => {
            let units = rest.as_chunks().0.iter().copied().map(u16::from_le_bytes);
            char::decode_utf16(units).map(Result::ok).collect()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.filter(|text| !text.contains('\0')).ok_or("is not UTF-8 text")?;
    match text.trim_start_matches('\u{feff}').trim() {
        // A secret that is not filled in yet must not turn the store off.
        "" => Err("is empty"),
        url if url.contains(['\n', '\r']) => {
            Err("has several lines: it must hold one URL and nothing else")
        }
        // It may be a password, from the wrong secret.
        url if !url.contains([':', '=']) => Err("holds no URL"),
        url => Ok(url.to_owned()),
    }
}
