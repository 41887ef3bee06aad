//! A signal that comes while a step waits for the store, before or after its command.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::sleep;

use crate::child::Signals;
use crate::{exit, output};

/// Enough for a store that answers, and less than a task gives us before it kills.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) enum Stage {
    BeforeCommand,
    /// The command gets the signals.
    Running,
    AfterCommand,
}

/// Gives our exit code, once a signal is to end the wait.
pub(super) async fn interruption(
    mut signals: Signals,
    stage: &Cell<Stage>,
    stop_retries: impl Fn(),
) -> u8 {
    let mut is_warned = false;
    loop {
        let signal = signals.next_stop().await;
        if !matches!(stage.get(), Stage::BeforeCommand) {
            stop_retries();
        }
        if matches!(stage.get(), Stage::Running) {
            continue;
        }
        sleep(GRACE).await;
        let fact = match stage.get() {
            Stage::Running => continue,
            Stage::AfterCommand if !is_warned => {
                output::say(
                    "the command has run, and the store has yet to record that: \
                     a second signal gives up, and leaves the outcome unknown",
                );
                is_warned = true;
                continue;
            }
            Stage::AfterCommand => "the command has run, but the store has not recorded that",
            Stage::BeforeCommand => {
                "the command was not started: if the next run finds its outcome unknown and no \
                 earlier run began it, settle it with `leasehold task resolve --not-applied`"
            }
        };
        output::fail(format_args!("{signal} came while the store did not answer, and {fact}"));
        return exit::for_signal(signal as i32);
    }
}
