//! gRPC-Web over HTTP/1.1, with the server layer on either side of tonic-web's translation.

use std::convert::Infallible;

use axum::Router;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::uri::PathAndQuery;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold::ErrorKind;
use leasehold_tower::{FENCE, RequireFenceLayer, SendFenceLayer, TOKEN_TO_BEAT};
use tonic::{Code, Request, Status, client};
use tonic_web::{GrpcWebClientLayer, GrpcWebLayer};
use tower::{Layer, service_fn};

use crate::grpc::{LOCK, Raw, STREAMING, UNARY, assert_stale, route, under, with_fences, writer};
use crate::support::Point::AfterRead;
use crate::support::{Server, TIMEOUT, TestStore, locks, send, soon, stored};

async fn start(store: &TestStore, fences_outside: bool) -> Server {
    let fences = RequireFenceLayer::new(store.clone(), |_| Some(LOCK.into())).timeout(TIMEOUT);
    let docs = service_fn(|request| async { Ok::<_, Infallible>(route(request).await) });
    Server::start(match fences_outside {
        true => Router::new().fallback_service(fences.layer(GrpcWebLayer::new().layer(docs))),
        false => Router::new().fallback_service(GrpcWebLayer::new().layer(fences.layer(docs))),
    })
    .await
}

/// Gives the messages of the answer.
async fn call(
    server: &Server,
    path: &'static str,
    request: Request<Bytes>,
) -> Result<Vec<Bytes>, Status> {
    let http = Client::builder(TokioExecutor::new()).build_http();
    let service = SendFenceLayer::new().layer(GrpcWebClientLayer::new().layer(http));
    let mut client = client::Grpc::with_origin(service, server.url("").parse().unwrap());
    client.ready().await.unwrap();
    let opened = client.server_streaming(request, PathAndQuery::from_static(path), Raw);
    let (mut answer, mut messages) = (soon(opened).await?.into_inner(), Vec::new());
    while let Some(message) = soon(answer.message()).await? {
        messages.push(message);
    }
    Ok(messages)
}

#[tokio::test]
async fn a_client_gets_the_codes_of_grpc() {
    for fences_outside in [true, false] {
        let store = TestStore::default();
        let server = start(&store, fences_outside).await;
        let send = async |fences: &[&str]| call(&server, UNARY, with_fences(fences)).await;
        let good = writer(5).to_string();
        assert_eq!(send(&[&good]).await.unwrap(), ["done"]);

        let missing = send(&[]).await.unwrap_err();
        assert_eq!(missing.code(), Code::FailedPrecondition, "{missing:?}");
        assert!(missing.message().contains(&format!("{LOCK:?}")), "{missing:?}");
        assert_eq!(send(&["junk"]).await.unwrap_err().code(), Code::InvalidArgument);
        assert_stale(&send(&[&writer(4).to_string()]).await.unwrap_err(), 5);
        store.hook().fail_with(ErrorKind::Denied);
        assert_eq!(send(&[&good]).await.unwrap_err().code(), Code::Unavailable);
        assert_eq!(stored(&store, LOCK).await, "A");
    }
}

#[tokio::test]
async fn a_stale_answer_ends_the_guard_at_the_start_of_a_stream_or_midway() {
    for midway in [false, true] {
        let (store, (_, locks)) = (TestStore::default(), locks());
        let server = start(&store, true).await;
        let guard = locks.lock(LOCK).await.unwrap();
        let ahead = guard.token().get() + 1_000_000;
        let overtake = call(&server, UNARY, with_fences(&[&writer(ahead).to_string()]));
        let stream = call(&server, STREAMING, under(&guard, "A"));
        let refused = if midway {
            let stop = store.hook().stop_at(AfterRead);
            let overtake_midway = async {
                stop.reached().await;
                overtake.await.unwrap();
                stop.resume();
            };
            tokio::join!(stream, overtake_midway).0
        } else {
            overtake.await.unwrap();
            stream.await
        };
        assert_stale(&refused.unwrap_err(), ahead);
        assert!(!guard.is_held());
        assert!(locks.lock(LOCK).await.unwrap().token().get() > ahead);
    }
}

/// tonic-web has no client for the text encoding, so its server's translation is the reference.
#[tokio::test]
async fn a_refusal_in_text_is_what_tonic_web_makes_of_the_one_in_grpc() {
    let store = TestStore::default();
    let (ours, reference) = (start(&store, true).await, start(&store, false).await);
    let post = async |server: &Server, content_type: &str, token| {
        let request = http::Request::post(server.url(UNARY)).header(CONTENT_TYPE, content_type);
        let request = request.header(ACCEPT, content_type).header(FENCE, writer(token).to_string());
        send(request.body(BASE64_STANDARD.encode(b"\0\0\0\0\x01A")).unwrap()).await
    };
    let text = "application/grpc-web-text+proto";
    let served = post(&ours, text, 5).await;
    assert!(served.body().starts_with(&BASE64_STANDARD.encode(b"\0\0\0\0\x04done")), "{served:?}");

    let expected = post(&reference, text, 4).await;
    assert_eq!(expected.headers()[CONTENT_TYPE], text);
    for (sent, answered) in [
        (text, text),
        ("application/grpc-web-text", "application/grpc-web-text"),
        ("Application/GRPC-Web+json; charset=utf-8", "application/grpc-web+json"),
    ] {
        let refusal = post(&ours, sent, 4).await;
        assert_eq!((refusal.status(), refusal.body()), (expected.status(), expected.body()));
        assert_eq!(refusal.headers()[CONTENT_TYPE], answered);
        for header in ["grpc-status", "grpc-message", TOKEN_TO_BEAT.as_str()] {
            assert_eq!(refusal.headers()[header], expected.headers()[header]);
        }
    }
    assert_eq!(post(&ours, "application/grpc-website", 4).await.status(), 409);
}
