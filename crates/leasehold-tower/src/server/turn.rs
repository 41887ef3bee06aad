//! Keeps requests under different fences from overlapping.
//!
//! Waiters need no queue. Each has claimed before it waits, so the store turns away every later
//! request under an older fence, and those already here are a finite number.

use std::fmt;
use std::sync::Arc;

use leasehold::{Fence, Mode, Name, Namespace};
use tokio::sync::watch;

use super::in_flight::{InFlight, Share};

type Lock = (Namespace, Name);
type Room = watch::Sender<Occupants>;

#[derive(Default)]
struct Occupants {
    /// `None` for readers, whose fences may overlap.
    writer: Option<Fence>,
    count: usize,
}

impl Occupants {
    fn admit(&mut self, fence: &Fence) -> bool {
        let writer = (fence.mode() != Mode::Reader).then_some(fence);
        let admitted = self.count == 0 || self.writer.as_ref() == writer;
        if admitted {
            *self = Self { writer: writer.cloned(), count: self.count + 1 };
        }
        admitted
    }
}

/// A room for each lock that has requests in flight.
#[derive(Clone)]
pub(super) struct Turns(InFlight<Lock, Room>);

impl Turns {
    pub(super) fn new() -> Self {
        Self(InFlight::new())
    }

    /// Waits until no request under another fence is running. The caller bounds the wait.
    pub(super) async fn take(&self, fence: &Fence) -> Turn {
        let room = self.0.share((fence.namespace().clone(), fence.name().clone()), Room::default);
        let mut changes = room.value.subscribe();
        while !room.value.send_if_modified(|occupants| occupants.admit(fence)) {
            // Cannot fail: `room` holds a sender.
            let _ = changes.changed().await;
        }
        Turn(Arc::new(Seat(room)))
    }
}

/// In [exclusive](crate::RequireFenceLayer::exclusive) mode, a request extension that keeps other
/// fences out for as long as any clone lives. Move one into work that outlives the handler, such
/// as a spawned task or a WebSocket.
#[derive(Clone)]
#[must_use = "other fences may enter once the turn is dropped"]
pub struct Turn(Arc<Seat>);

struct Seat(Share<Lock, Room>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.value.send_if_modified(|occupants| {
            occupants.count -= 1;
            occupants.count == 0
        });
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Seat(room) = &*self.0;
        let requests = room.value.borrow().count;
        f.debug_struct("Turn").field("requests", &requests).finish_non_exhaustive()
    }
}
