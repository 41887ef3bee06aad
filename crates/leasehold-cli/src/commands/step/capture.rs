//! Runs a step's command, and keeps a copy of its stdout while passing that on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use leasehold::StepError;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};

use crate::child::{self, Bounds, Ended, Signals};

/// For what the command leaves behind. The enclosing `task run` enforces the lease: when it kills
/// us, our watchdog kills the command.
const GRACE: Duration = Duration::from_secs(3);
const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe holds.
const PIPE_BYTES: u64 = 1 << 20;

/// What a command has printed.
#[derive(Default)]
pub(super) struct Stdout {
    /// Unless it was over the limit or cut short.
    pub(super) whole: Option<Vec<u8>>,
    pub(super) tail: Vec<u8>,
}

impl Stdout {
    fn keep(&mut self, chunk: &[u8], max_bytes: usize) {
        self.whole.take_if(|whole| whole.len() + chunk.len() > max_bytes);
        if let Some(whole) = &mut self.whole {
            whole.extend_from_slice(chunk);
        }
        self.tail.extend(chunk.rchunks(StepError::MAX_OUTPUT_BYTES).next().unwrap_or_default());
        self.tail.drain(..self.tail.len().saturating_sub(StepError::MAX_OUTPUT_BYTES));
    }
}

/// Also gives the stdout.
///
/// # Errors
/// The command could not be started.
pub(super) async fn run(
    mut command: Command,
    stdin: Option<Arc<Vec<u8>>>,
    max_hold: Option<Duration>,
    max_bytes: usize,
    to_print: mpsc::Sender<Vec<u8>>,
    signals: &mut Signals,
) -> io::Result<(Ended, Stdout)> {
    let (reader, writer) = io::pipe()?;
    let reader = pipe::Receiver::from_owned_fd(reader.into())?;
    command.stdin(stdin.map_or(Ok(Stdio::null()), feed)?).stdout(writer);
    let (group_ended, on_group_end) = oneshot::channel::<()>();
    let copying = tokio::spawn(copy(reader, max_bytes, to_print, on_group_end));
    let bounds = Bounds { guard: None, grace: GRACE, max_hold, shares_trapped_keys: true };
    let ended = child::run(command, bounds, signals).await?;
    drop(group_ended);
    Ok((ended, copying.await.ok().flatten().unwrap_or_default()))
}

/// A pipe and not the file itself, so that the command reads exactly what was journaled.
fn feed(bytes: Arc<Vec<u8>>) -> io::Result<Stdio> {
    let (reader, mut writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || writer.write_all(&bytes))?;
    Ok(reader.into())
}

/// Gives the copy as soon as the command has ended, however far behind our reader is.
async fn copy(
    mut pipe: pipe::Receiver,
    max_bytes: usize,
    to_print: mpsc::Sender<Vec<u8>>,
    mut on_group_end: oneshot::Receiver<()>,
) -> Option<Stdout> {
    let mut kept = Stdout { whole: Some(Vec::new()), tail: Vec::new() };
    // Once the output is neither kept nor wanted, closing the pipe tells the command so.
    while kept.whole.is_some() || !to_print.is_closed() {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let next = async { (to_print.reserve().await, pipe.read_buf(&mut chunk).await) };
        let (room, read) = tokio::select! {
            biased;
            _ = &mut on_group_end => break,
            next = next => next,
        };
        if read.ok()? == 0 {
            return Some(kept);
        }
        kept.keep(&chunk, max_bytes);
        if let Ok(room) = room {
            room.send(chunk);
        }
    }
    let rest = rest_of(pipe).ok()?;
    kept.keep(&rest, max_bytes);
    tokio::spawn(async move { to_print.send(rest).await });
    Some(kept)
}

/// What is in `pipe` now. A daemon that has left the session may keep it open for ever.
fn rest_of(pipe: pipe::Receiver) -> io::Result<Vec<u8>> {
    let mut rest = Vec::new();
    match File::from(pipe.into_nonblocking_fd()?).take(PIPE_BYTES).read_to_end(&mut rest) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
        _ => Ok(rest),
    }
}
