//! Wakes an asyncio event loop through a socket, which takes no GIL.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;

/// Its descriptor becomes readable when ops have results.
#[pyclass(frozen, module = "leasehold._native")]
pub struct Bell(Arc<Rope>);

pub struct Rope {
    done: Mutex<Vec<u64>>,
    // Both ends live as long as a writer does, so no write meets a closed socket.
    sender: UnixStream,
    receiver: UnixStream,
}

impl Rope {
    pub fn ring(&self, number: u64) {
        let mut done = self.done.lock();
        done.push(number);
        let is_first = done.len() == 1;
        drop(done);
        if is_first {
            // A full socket is readable already.
            let _ = (&self.sender).write(&[0]);
        }
    }
}

impl Bell {
    pub fn rope(&self) -> Arc<Rope> {
        Arc::clone(&self.0)
    }
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> io::Result<Self> {
        let (sender, receiver) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        receiver.set_nonblocking(true)?;
        Ok(Self(Arc::new(Rope { done: Mutex::default(), sender, receiver })))
    }

    fn fileno(&self) -> RawFd {
        self.0.receiver.as_raw_fd()
    }

    /// The numbers of the ops that have ended since the last call.
    fn drain(&self) -> Vec<u64> {
        let _ = (&self.0.receiver).read(&mut [0; 64]);
        std::mem::take(&mut self.0.done.lock())
    }
}
