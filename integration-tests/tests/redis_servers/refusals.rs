//! A server that will not serve is quoted.

use integration_tests::{NAME, Redis, SOON, eventually, mock};
use leasehold::ErrorKind;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::clients::{BRIEF, locks_within, says, works};

async fn is_quoted(url: &str, kind: ErrorKind, words: &str) {
    says(locks_within(url, BRIEF).lock(NAME).await, kind, &[words]);
}

/// Protected mode spares loopback, so a mock stands in for it.
#[tokio::test]
async fn words_written_just_before_hanging_up() {
    let refusals = [
        ("DENIED Redis is running in protected mode because no password is set", ErrorKind::Denied),
        ("ERR max concurrent connections exceeded", ErrorKind::Unavailable),
    ];
    futures_util::future::join_all(refusals.map(async |(words, kind)| {
        let address = mock(move |mut client| async move {
            client.write_all(format!("-{words}\r\n").as_bytes()).await.ok()
        });
        let address = address.await;
        let (open, guarded) = (format!("redis://{address}"), format!("redis://:pw@{address}"));
        tokio::join!(is_quoted(&open, kind, words), is_quoted(&guarded, kind, words));
    }))
    .await;
}

#[tokio::test]
async fn a_script_that_runs_for_ever() {
    // By default Redis is silent for 5 s before it says so.
    let redis = Redis::start_with(&["--lua-time-limit", "10"]).await;
    let endless = redis.try_query::<()>(&["EVAL", "while true do end", "0"]);
    let meanwhile = async {
        let is_busy = || async { redis.try_query::<()>(&["GET", "any"]).await.is_err() };
        eventually(SOON, "the script runs", is_busy).await;
        is_quoted(&redis.url(), ErrorKind::Unavailable, "BUSY").await;
        redis.command(&["SCRIPT", "KILL"]).await;
    };
    tokio::join!(endless, meanwhile).0.unwrap_err();
    works(&redis.url()).await;
}

#[tokio::test]
async fn data_that_is_still_loading() {
    // These make a small file take 20 s to load, with answers meanwhile.
    let slow = ["--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024"];
    let redis = Redis::start_with(&slow).await;
    let fill = "for i = 1, 2000 do redis.call('SET', i, string.rep('x', 1024)) end";
    redis.command(&["CONFIG", "SET", "rdbcompression", "no"]).await;
    redis.command(&["EVAL", fill, "0"]).await;
    redis.command(&["SAVE"]).await;
    redis.kill().await;
    redis.server().start_again().await;
    let locks = locks_within(&redis.url(), 3 * BRIEF);
    says(locks.lock(NAME).await, ErrorKind::Unavailable, &["LOADING"]);
}

#[tokio::test]
async fn an_unknown_auth_does_not_show_the_password() {
    let redis = Redis::start_with(&["--rename-command", "AUTH", ""]).await;
    let url = format!("redis://:s3cr3t@{}", redis.address());
    let error = locks_within(&url, SOON).lock(NAME).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    let shown = format!("{error} {:?}", std::error::Error::source(&error));
    assert!(shown.contains("unknown command") && !shown.contains("s3cr3t"), "{shown}");
}

#[tokio::test]
async fn servers_without_hello_work() {
    let old = Redis::start_with(&["--rename-command", "HELLO", ""]).await;
    works(&old.url()).await;

    // As twemproxy does.
    let server = old.address();
    let hangs_up_at_hello = mock(move |mut client| async move {
        let mut first = Vec::with_capacity(4096);
        client.read_buf(&mut first).await.ok()?;
        if String::from_utf8_lossy(&first).contains("HELLO") {
            return Some(());
        }
        let mut server = TcpStream::connect(server).await.ok()?;
        server.write_all(&first).await.ok()?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
    });
    works(&format!("redis://{}", hangs_up_at_hello.await)).await;
}
