//! The worker's end of the pipes.

use leasehold::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::BufReader;

use super::failure::{Failure, broken};
use super::pipe::{receive, send};

/// Awaits `start`, then answers requests until the parent closes the pipe.
/// Errors of `start` and `answer` go to the parent.
pub async fn serve<State, Request: DeserializeOwned, Reply: Serialize>(
    start: impl Future<Output = Result<State>>,
    mut answer: impl AsyncFnMut(&mut State, Request) -> Result<Reply>,
) -> Result<()> {
    // A stopped worker would never see the pipe close. It is not stopped before its first line.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)
        .map_err(|error| broken(format!("cannot tie this worker to its parent: {error}")))?;

    let (mut requests, mut replies) = (BufReader::new(tokio::io::stdin()), tokio::io::stdout());
    let cut_off = |error| broken(format!("cannot talk to the parent process: {error}"));
    let started = start.await;
    send(&mut replies, &started.as_ref().map(drop).map_err(Failure::from))
        .await
        .map_err(cut_off)?;
    let mut state = started?;
    while let Some(request) = receive(&mut requests).await.map_err(cut_off)? {
        let reply = answer(&mut state, request).await;
        send(&mut replies, &reply.as_ref().map_err(Failure::from)).await.map_err(cut_off)?;
    }
    Ok(())
}
