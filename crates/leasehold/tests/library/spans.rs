//! What `tracing` shows.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Once;

use tokio::time::sleep;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::rig::{JOB, Rig, TTL};

thread_local! {
    /// A line for each span and event on this thread.
    static TRACE: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Recorder;

fn append(text: std::fmt::Arguments<'_>) {
    TRACE.with_borrow_mut(|trace| trace.write_fmt(text).unwrap());
}

fn append_field(field: &Field, value: &dyn Debug) {
    append(format_args!(" {field}={value:?}"));
}

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        append(format_args!("\n{}", span.metadata().name()));
        span.record(&mut append_field);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        append(format_args!("\n{}", event.metadata().level()));
        event.record(&mut append_field);
    }
}

/// Global and before any test's first span, because `tracing` caches for all threads whether a
/// span is wanted.
pub fn start_recording() {
    static START: Once = Once::new();
    let subscriber = || tracing_subscriber::registry().with(Recorder);
    START.call_once(|| tracing::subscriber::set_global_default(subscriber()).unwrap());
    TRACE.take();
}

#[tokio::test(start_paused = true)]
async fn each_operation_has_a_span_with_the_name_and_without_the_value() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    handle.put("key", "confidential").await.unwrap();
    handle.get("key").await.unwrap();
    sleep(TTL / 2).await;
    handle.release().await.unwrap();

    let spans = ["acquire", "claim", "write", "read", "renew", "release"];
    let expected = spans.map(|span| {
        let token = if span == "claim" { " token=1" } else { "" };
        format!("\nleasehold.{span} name={JOB}{token}")
    });
    assert_eq!(TRACE.take(), expected.concat());
}

#[tokio::test(start_paused = true)]
async fn a_lost_lease_is_a_warning() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    rig.sound_backend.expire(JOB);
    let reason = guard.lost().await;
    let trace = TRACE.take();
    assert!(trace.contains(&format!("\nWARN message=lease lost reason={reason}")), "{trace}");
}
