//! Stores whose replicas are cut off, and then take over.

mod answers;
mod cancelled_waits;
mod intents;
mod replaced_primary;
mod replicated;
mod stalled_sessions;
mod updates;
