//! One subscription that tells all of a client's waiters when their turn has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use leasehold::ErrorKind;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, interval_at, sleep, timeout};

use super::waiters::Waiters;
use crate::connection::{Burst, Router, Subscription};

/// How often the subscription is pinged, and closed if nobody has waited since.
const TICK: Duration = Duration::from_secs(1);
/// For subscribing and for each ping. Waiters poll meanwhile, so it can allow for a slow link.
const LINK_TIMEOUT: Duration = Duration::from_secs(3);
/// After a subscription has broken. It doubles while new ones are refused.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

enum Ending {
    /// Nobody waits.
    Unwanted,
    Broken,
}

pub(super) struct Wakeups {
    /// Ends the channel's name: 16 hexadecimal digits.
    pub(super) client: String,
    channel: String,
    router: Router,
    pub(super) waiters: Arc<Waiters>,
    burst: Arc<Burst>,
    wanted: AtomicBool,
    is_subscribed: AtomicBool,
    listening: Arc<tokio::sync::Mutex<()>>,
}

impl Wakeups {
    pub(super) fn new(router: Router, channel_prefix: &str) -> Arc<Self> {
        let client = format!("{:016x}", rand::random::<u64>());
        let channel = format!("{channel_prefix}{client}");
        let (waiters, burst, wanted, is_subscribed, listening) = Default::default();
        Arc::new(Self { client, channel, router, waiters, burst, wanted, is_subscribed, listening })
    }

    pub(super) fn is_subscribed(&self) -> bool {
        self.is_subscribed.load(Ordering::Relaxed)
    }

    /// Subscribes, unless that is done. Waiters call this at every recheck, which keeps it so.
    pub(super) fn listen(self: &Arc<Self>) {
        self.wanted.store(true, Ordering::Relaxed);
        self.burst.expect(self.waiters.len());
        if let Ok(listening) = Arc::clone(&self.listening).try_lock_owned() {
            tokio::spawn(Arc::clone(self).keep_listening(listening));
        }
    }

    async fn keep_listening(self: Arc<Self>, listening: OwnedMutexGuard<()>) {
        let mut pause = Duration::ZERO;
        loop {
            let burst = Arc::clone(&self.burst);
            pause = match self.router.subscribe_for(&self.channel, burst, LINK_TIMEOUT).await {
                Ok(subscription) => match self.deliver(subscription).await {
                    Ending::Unwanted => break,
                    Ending::Broken => RECONNECT_PAUSE,
                },
                Err(error) => {
                    tracing::debug!(%error, "no subscription; waiters poll meanwhile");
                    let longest = if error.kind() == ErrorKind::Denied { 5 * TICK } else { TICK };
                    // One that has worked may only have met a change of passwords.
                    if pause.is_zero() { longest } else { longest.min(pause * 2) }
                }
            };
            sleep(pause).await;
            if self.waiters.is_empty() {
                break;
            }
        }
        drop(listening);
        // Whoever began to wait as this task was ending starts another.
        self.waiters.wake_all();
    }

    async fn deliver(&self, Subscription { mut messages, mut link }: Subscription) -> Ending {
        self.is_subscribed.store(true, Ordering::Relaxed);
        // Anything announced before now was missed.
        self.waiters.wake_all();
        let watch_link = async {
            let mut ticks = interval_at(Instant::now() + TICK, TICK);
            loop {
                ticks.tick().await;
                if !self.wanted.swap(false, Ordering::Relaxed) && self.waiters.is_empty() {
                    return Ending::Unwanted;
                }
                if timeout(LINK_TIMEOUT, link.ping()).await.is_err() {
                    return Ending::Broken;
                }
            }
        };
        let read = async {
            while let Some(message) = messages.next().await {
                self.waiters.deliver(message.get_payload_bytes());
            }
        };
        let ending = tokio::select! {
            ending = watch_link => ending,
            () = read => Ending::Broken,
        };
        self.is_subscribed.store(false, Ordering::Relaxed);
        ending
    }
}
