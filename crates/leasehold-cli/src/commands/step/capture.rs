//! Runs a step's command, and keeps a copy of its stdout while passing that on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use crate::child::{self, Bounds, Ended, Signals};
use crate::{exit, output};

/// For what the command leaves behind. The enclosing `task run` enforces the lease: when it kills
/// us, our watchdog kills the command.
const GRACE: Duration = Duration::from_secs(3);
const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe holds.
const PIPE_BYTES: u64 = 1 << 20;

pub(super) struct Captured {
    /// `None` if it was over the limit, or was cut short.
    pub(super) stdout: Option<Vec<u8>>,
    /// The exit code that follows from writing it to our own stdout.
    pub(super) printed: u8,
}

/// # Errors
/// The command could not be started.
pub(super) async fn run(
    mut command: Command,
    stdin: Option<Vec<u8>>,
    max_bytes: usize,
    signals: &mut Signals,
) -> io::Result<(Ended, Captured)> {
    let (reader, writer) = io::pipe()?;
    let reader = pipe::Receiver::from_owned_fd(reader.into())?;
    command.stdin(stdin.map_or(Ok(Stdio::null()), feed)?).stdout(writer);
    let (group_ended, on_group_end) = oneshot::channel::<()>();
    let copying = tokio::spawn(copy(reader, max_bytes, on_group_end));
    let bounds = Bounds { guard: None, grace: GRACE, max_hold: None, shares_trapped_keys: true };
    let mut ended = child::run(command, bounds, signals).await?;
    drop(group_ended);
    let captured = tokio::select! {
        biased;
        captured = copying => captured.ok(),
        signal = signals.next_ending() => {
            ended.forwarded = Some(signal);
            None
        }
    };
    Ok((ended, captured.unwrap_or(Captured { stdout: None, printed: exit::SUCCESS })))
}

/// A pipe and not the file itself, so that the command reads exactly what was journaled.
fn feed(bytes: Vec<u8>) -> io::Result<Stdio> {
    let (reader, mut writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || writer.write_all(&bytes))?;
    Ok(reader.into())
}

async fn copy(
    mut pipe: pipe::Receiver,
    max_bytes: usize,
    mut on_group_end: oneshot::Receiver<()>,
) -> Captured {
    let mut captured = Captured { stdout: Some(Vec::new()), printed: exit::SUCCESS };
    // Once the output is neither kept nor wanted, closing the pipe tells the command so.
    while captured.stdout.is_some() || captured.printed == exit::SUCCESS {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = tokio::select! {
            biased;
            _ = &mut on_group_end => break,
            read = pipe.read_buf(&mut chunk) => read,
        };
        match read {
            Ok(0) => return captured,
            Ok(_) => captured.add(chunk, max_bytes).await,
            Err(_) => return Captured { stdout: None, ..captured },
        }
    }
    match rest_of(pipe) {
        Ok(rest) => captured.add(rest, max_bytes).await,
        Err(_) => captured.stdout = None,
    }
    captured
}

/// What is in `pipe` now. A daemon that has left the session may keep it open for ever.
fn rest_of(pipe: pipe::Receiver) -> io::Result<Vec<u8>> {
    let mut rest = Vec::new();
    match File::from(pipe.into_nonblocking_fd()?).take(PIPE_BYTES).read_to_end(&mut rest) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
        _ => Ok(rest),
    }
}

impl Captured {
    async fn add(&mut self, chunk: Vec<u8>, max_bytes: usize) {
        self.stdout.take_if(|kept| kept.len() + chunk.len() > max_bytes);
        if let Some(kept) = &mut self.stdout {
            kept.extend_from_slice(&chunk);
        }
        if self.printed == exit::SUCCESS {
            self.printed = print(chunk).await;
        }
    }
}

/// [`output::print`] on a thread of its own, so that a slow reader holds up no signal.
pub(super) async fn print(bytes: Vec<u8>) -> u8 {
    let printing = move || output::even_in_background(|| output::print(bytes));
    tokio::task::spawn_blocking(printing).await.unwrap_or(exit::CANNOT_PRINT)
}
