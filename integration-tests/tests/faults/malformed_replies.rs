//! Something other than our server listens at the address.

use std::io::{BufReader, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Kind, NAME, fence, mock, run_on};
use leasehold::{ErrorKind, Fenced, Locks, Mode, Query};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;

const TIMEOUT: Duration = Duration::from_millis(600);

/// Sends every kind of request. A malformed reply may pass for "nothing there", but never for a success.
async fn assert_nothing_succeeds(kind: Kind, address: SocketAddr, malformed: &[u8]) {
    let url = format!("{}://{address}", kind.scheme());
    let backend = leasehold_connect::backend(&url).unwrap();
    let locks = Locks::builder(backend).timeout(TIMEOUT).build().unwrap();
    let fence = fence(NAME, Mode::Writer, 7);
    let store = leasehold_connect::store(&url).unwrap();
    let handle = || Fenced::attach(Arc::clone(&store), fence.clone()).with_timeout(TIMEOUT);
    let (everything, malformed) = (Query::all(), malformed.escape_ascii());

    let (acquire, claim, put, get, status, list) = tokio::join!(
        locks.lock(NAME).wait(TIMEOUT).into_future(),
        handle().claim(),
        async { handle().put("key", "value").await },
        async { handle().get("key").await },
        locks.status(NAME),
        locks.list(&everything),
    );
    for result in [acquire.map(drop), claim.map(drop), put.map(drop), get.map(drop)] {
        let Err(error) = result else { panic!("{malformed} passed for a success") };
        assert_ne!(
            error.kind(),
            ErrorKind::Invalid,
            "{malformed} is blamed on the caller: {error}"
        );
    }
    assert!(status.ok().flatten().is_none(), "{malformed} passed for a holder");
    assert!(list.ok().is_none_or(|page| page.items.is_empty()), "{malformed} passed for a lock");
}

run_on!(the_server_speaks_another_protocol: redis, redis_cluster, etcd);
async fn the_server_speaks_another_protocol(kind: Kind) {
    let greetings: [&[u8]; 4] =
        [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", &[0xff; 64], b"*9223372036854775807\r\n$-7\r\n"];
    join_all(greetings.map(async |greeting| {
        let address = mock(move |mut client| async move {
            client.write_all(greeting).await.ok()?;
            client.shutdown().await.ok()?;
            tokio::io::copy(&mut client, &mut tokio::io::sink()).await.ok().map(drop)
        });
        assert_nothing_succeeds(kind, address.await, greeting).await;
    }))
    .await;
}

run_on!(every_script_gets_a_reply_of_the_wrong_shape: redis);
async fn every_script_gets_a_reply_of_the_wrong_shape(kind: Kind) {
    let replies: [&[u8]; 7] = [
        b"$-1\r\n",
        b"*0\r\n",
        b":-9223372036854775808\r\n",
        b"$2\r\n\xff\xfe\r\n",
        b"*1\r\n*0\r\n",
        b"*1\r\n*3\r\n:-1\r\n:-1\r\n:-1\r\n",
        b"-WHAT is this\r\n",
    ];
    join_all(replies.map(async |reply| {
        let address = mock(move |client| async move {
            let client = client.into_std().ok()?;
            spawn_blocking(move || answer_resp(&client, reply)).await.unwrap()
        });
        assert_nothing_succeeds(kind, address.await, reply).await;
    }))
    .await;
}

/// Gets a client past its login and the layout check, so that the malformed reply reaches its parsers.
fn answer_resp(mut client: &std::net::TcpStream, malformed: &[u8]) -> Option<()> {
    client.set_nonblocking(false).ok()?;
    client.set_read_timeout(Some(2 * TIMEOUT)).ok()?;
    let (mut parser, mut requests) = (redis::Parser::new(), BufReader::new(client));
    loop {
        let request = parser.parse_value(&mut requests).ok()?;
        let words: Vec<Vec<u8>> = redis::from_redis_value(request).ok()?;
        let reply: &[u8] = match words.first()?.as_slice() {
            _ if words.iter().any(|word| word.starts_with(b"leasehold/layout/")) => {
                b"$3\r\n1 1\r\n"
            }
            b"CLIENT" | b"SELECT" => b"+OK\r\n",
            _ => malformed,
        };
        client.write_all(reply).ok()?;
    }
}

run_on!(every_call_gets_a_message_that_lacks_its_fields: etcd);
async fn every_call_gets_a_message_that_lacks_its_fields(kind: Kind) {
    // Protocol buffers. Field 1 is every reply's header, whose field 3 is the revision. In a
    // transaction's reply, 2 says that it succeeded and 3 holds the replies of its operations.
    let messages: [&[u8]; 5] = [
        b"",
        b"\x0a\x02\x18\x05",
        b"\x0a\x02\x18\x05\x10\x01\x1a\x00",
        b"\x0a\x02\x18\x05\x1a\x02\x0a\x00",
        b"\xff\xff\xff",
    ];
    join_all(messages.map(async |message| {
        let address = mock(move |client| answer_grpc(client, message));
        assert_nothing_succeeds(kind, address.await, message).await;
    }))
    .await;
}

async fn answer_grpc(client: TcpStream, message: &[u8]) -> Option<()> {
    let length = u32::try_from(message.len()).unwrap().to_be_bytes();
    let framed = [&[0], &length[..], message].concat();
    let mut connection = h2::server::handshake(client).await.ok()?;
    // Dropping a request that is still being sent would reset its stream.
    let mut requests = Vec::new();
    loop {
        let (request, mut respond) = connection.accept().await?.ok()?;
        requests.push(request);
        let head = http::Response::builder().header("content-type", "application/grpc");
        let mut body = respond.send_response(head.body(()).unwrap(), false).ok()?;
        body.send_data(framed.clone().into(), false).ok()?;
        let success = (http::HeaderName::from_static("grpc-status"), http::HeaderValue::from(0));
        body.send_trailers(http::HeaderMap::from_iter([success])).ok()?;
    }
}
