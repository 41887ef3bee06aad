//! Bad input is refused before anything is sent, with its value and the fix.

use std::time::Duration;

use leasehold::adapter::ServerUrl;
use leasehold::{Batch, Fence, Locks, MemoryBackend, Query};

use crate::rig::{JOB, Rig, assert_invalid, ms};

/// Text, how a message shows it, and the fix.
fn bad_texts() -> [(String, &'static str, &'static str); 5] {
    [
        (String::new(), "\"\"", "at least one character"),
        ("é".repeat(513), "1026 bytes", "at most 1024"),
        ("a\nb".into(), r"a\nb", "remove it"),
        ("\u{1b}[2J".into(), r"\u{1b}[2J", "remove it"),
        ("job\u{1f}0".into(), r"job\u{1f}0", "remove it"),
    ]
}

#[tokio::test(start_paused = true)]
async fn names_and_labels() {
    let rig = Rig::new();
    for (text, value, fix) in bad_texts() {
        assert_invalid(rig.locks.lock(&text).await, value, fix);
        assert_invalid(rig.locks.status(&text).await, value, fix);
        assert_invalid(rig.locks.lock(JOB).label(&text).await, value, fix);
    }
    assert_eq!(rig.faults.requests(), 0);
}

#[tokio::test(start_paused = true)]
async fn keys_and_queries() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let requests = rig.faults.requests();
    for (key, value, fix) in bad_texts() {
        assert_invalid(handle.get(&key).await, value, fix);
        assert_invalid(handle.delete(&key).await, value, fix);
        assert_invalid(handle.write(Batch::new().require(&key, None)).await, value, fix);
        assert_invalid(handle.write(Batch::new().put(&key, "").put("good", "")).await, value, fix);
    }
    for (query, value, fix) in [
        (Query::all().size(0), "of 0", "1 to 1000"),
        (Query::all().size(1001), "1001", "1 to 1000"),
        (Query::prefix("\u{1f}"), r"\u{1f}", "remove it"),
    ] {
        assert_invalid(handle.keys(&query).await, value, fix);
        assert_invalid(rig.locks.list(&query).await, value, fix);
    }
    assert_eq!(rig.faults.requests(), requests);
    handle.put("good", "bad input does not finish a handle").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn durations() {
    let (rig, day) = (Rig::new(), Duration::from_secs(86_400));
    for ttl in [Duration::ZERO, ms(99), day + ms(1), Duration::MAX] {
        assert_invalid(rig.locks.lock(JOB).ttl(ttl).await, &format!("{ttl:?}"), "100ms to 24h");
    }
    assert_invalid(rig.locks.lock(JOB).max_hold(ms(0)).await, "hold time of 0", "raise it");
    assert_eq!(rig.faults.requests(), 0);

    for ttl in [ms(100), day] {
        let acquire = rig.locks.lock(JOB).ttl(ttl).wait(Duration::MAX).max_hold(Duration::MAX);
        let handle = acquire.claim(&rig.store).await.unwrap().with_timeout(Duration::MAX);
        assert_eq!(handle.guard().unwrap().ttl(), ttl);
        handle.put("key", "value").await.unwrap();
    }
}

#[test]
fn settings() {
    let builder = || Locks::builder(MemoryBackend::new());
    assert_invalid(builder().namespace("").build(), "namespace \"\"", "at least one");
    assert_invalid(builder().namespace("n".repeat(257)).build(), "257 bytes", "at most 256");
    assert_invalid(builder().lock_prefix("a\0").build(), r"a\0", "remove it");
    assert_invalid(builder().label("a\tb").build(), r"a\tb", "remove it");
    assert_invalid(builder().ttl(ms(99)).build(), "99ms", "100ms to 24h");
    assert_invalid(builder().timeout(ms(0)).build(), "0ns", "more than 0");
}

#[test]
fn fences() {
    const GOOD: &str = "v1:w:7:0123456789abcdef0123456789abcdef:ns:a%2Fb";
    assert_eq!(GOOD.parse::<Fence>().unwrap().name().as_str(), "a/b");
    for (part, bad, fix) in [
        ("v1", "v2", "expected v1:MODE"),
        (":ns", "", "expected v1:MODE"),
        (":ns", ":ns:more", "expected v1:MODE"),
        (":w:", ":x:", "not w or r"),
        (":7:", ":0:", "from 1 to"),
        (":7:", ":07:", "from 1 to"),
        (":7:", ":+7:", "from 1 to"),
        (":7:", ":9007199254740992:", "to 9007199254740991"),
        (":0123", ":123", "32 hexadecimal digits"),
        (":0123", ":+123", "32 hexadecimal digits"),
        (":ns", ":", "at least one character"),
        ("%2F", "/", "percent-encoded"),
        ("%2F", "%41", "percent-encoded"),
        ("%2F", "%FF", "must be UTF-8"),
        ("%2F", "%0A", "remove it"),
    ] {
        let text = GOOD.replacen(part, bad, 1);
        assert_invalid(text.parse::<Fence>(), &text, fix);
    }
}

#[test]
fn urls() {
    for (url, fix) in [
        ("localhost", "start it with SCHEME://"),
        ("redis://host:0", "from 1 to 65535"),
        ("redis://host:65536", "from 1 to 65535"),
        ("redis://a,,b", "write each host as"),
        ("redis://a b", "write each host as"),
        ("redis://host?tls", "NAME=VALUE"),
        ("redis://host/%FF", "UTF-8"),
    ] {
        assert_invalid(ServerUrl::parse(url), url, fix);
    }
    let parsed = |url| ServerUrl::parse(url).unwrap();
    assert_invalid(parsed("redis://host?cs=x").refuse_other_options("ca"), "\"cs\"", "use ca");
    assert_invalid(parsed("redis://host?ca=x").take_tls(false).map(drop), "ca=x", "TLS form");
    assert_invalid(parsed("rediss://host?key=x").take_tls(true).map(drop), "key=x", "both");
}

#[test]
fn an_at_sign_in_an_option_does_not_choose_the_host() {
    match ServerUrl::parse("rediss://:secret@right?ca=/home/me@wrong/ca.pem") {
        Ok(url) => assert_eq!(url.hosts, [("right".to_owned(), None)]),
        refused => assert_invalid(refused, "rediss://", "encode"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_of_zero_is_refused_before_anything_is_sent() {
    let rig = Rig::new();
    let hasty = rig.claim().await.with_timeout(Duration::ZERO);
    let outside = rig.locks.unfenced("job", &rig.store).unwrap().with_timeout(Duration::ZERO);
    let requests = rig.faults.requests();

    assert_invalid(hasty.put("key", "value").await, "0ns", "more than 0");
    assert_invalid(hasty.put("key", vec![0; 2 << 20]).await, "0ns", "more than 0");
    assert_invalid(hasty.get("key").await, "0ns", "more than 0");
    assert_invalid(outside.get("key").await, "0ns", "more than 0");
    assert_eq!(rig.faults.requests(), requests);
}
