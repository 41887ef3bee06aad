//! Both layers between a tonic client and a tonic server.

use std::convert::Infallible;
use std::error::Error as _;

use bytes::{Buf, BufMut, Bytes};
use futures_util::{StreamExt, stream};
use http::uri::PathAndQuery;
use http_body::Body as _;
use leasehold::{Error, ErrorKind, Fence, Fenced, Guard, Mode};
use leasehold_tower::{
    FENCE, Refusal, RequireFenceLayer, SendFence, SendFenceLayer, TOKEN_TO_BEAT,
};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, client, server};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{ADDRESS, Point::*, TestStore, append, fence, locks, soon, stored};

pub const LOCK: &str = "o'brien \"100%41\" счёт";
pub const UNARY: &str = "/test.Docs/Append";
pub const STREAMING: &str = "/test.Docs/AppendAndReport";

/// Messages are their bytes.
pub struct Raw;

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

fn status(error: Error) -> Status {
    let refusal = Refusal::from(error);
    let metadata = MetadataMap::from_headers(refusal.metadata());
    Status::with_metadata(refusal.grpc_code().into(), refusal.to_string(), metadata)
}

async fn handle(request: Request<Bytes>) -> Result<Response<Bytes>, Status> {
    let doc: &Fenced<TestStore> = request.extensions().get().unwrap();
    append(doc, request.get_ref()).await.map_err(status)?;
    Ok(Response::new("done".into()))
}

pub async fn route(request: http::Request<tonic::body::Body>) -> http::Response<tonic::body::Body> {
    let mut grpc = server::Grpc::new(Raw);
    if request.uri().path() == UNARY {
        return grpc.unary(service_fn(handle), request).await;
    }
    let report = service_fn(|request| async {
        let done = stream::once(handle(request)).map(|done| done.map(Response::into_inner));
        Ok(Response::new(stream::iter([Ok("started".into())]).chain(done).boxed()))
    });
    grpc.server_streaming(report, request).await
}

async fn start(store: &TestStore) -> Channel {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let layer = RequireFenceLayer::new(store.clone(), |_| Some(LOCK.into()));
    let docs = service_fn(|request| async { Ok::<_, Infallible>(route(request).await) });
    let server = Server::builder().layer(layer.timeout(crate::support::TIMEOUT));
    tokio::spawn(server.serve_with_incoming(docs, incoming));
    Channel::from_shared(url).unwrap().connect().await.unwrap()
}

async fn client(channel: &Channel, layer: SendFenceLayer) -> client::Grpc<SendFence<Channel>> {
    let mut client = client::Grpc::new(layer.layer(channel.clone()));
    client.ready().await.unwrap();
    client
}

async fn call(channel: &Channel, request: Request<Bytes>) -> Result<Bytes, Status> {
    let mut client = client(channel, SendFenceLayer::new()).await;
    Ok(soon(client.unary(request, PathAndQuery::from_static(UNARY), Raw)).await?.into_inner())
}

pub fn under(guard: &Guard, item: &'static str) -> Request<Bytes> {
    let mut request = Request::new(item.into());
    request.extensions_mut().insert(guard.clone());
    request
}

pub fn with_fences(fences: &[&str]) -> Request<Bytes> {
    let mut request = Request::new("A".into());
    for fence in fences {
        request.metadata_mut().append("leasehold-fence", fence.parse().unwrap());
    }
    request
}

pub fn writer(token: u64) -> Fence {
    fence(LOCK, Mode::Writer, token)
}

pub fn assert_stale(status: &Status, token_to_beat: u64) {
    assert_eq!(status.code(), Code::Aborted, "{status:?}");
    assert_eq!(status.metadata().get(TOKEN_TO_BEAT.as_str()).unwrap(), &token_to_beat.to_string());
}

#[tokio::test]
async fn refusals_have_the_matching_codes() {
    let store = TestStore::default();
    let channel = start(&store).await;
    let refused = async |fences: &[&str]| call(&channel, with_fences(fences)).await.unwrap_err();
    let (good, other) = (writer(5).to_string(), fence("other", Mode::Writer, 9).to_string());
    assert_eq!(call(&channel, with_fences(&[&good])).await.unwrap(), "done");

    let missing = refused(&[]).await;
    assert_eq!(missing.code(), Code::FailedPrecondition);
    assert!(missing.message().contains(&format!("{LOCK:?}")), "{missing:?}");
    for fences in [&["junk"][..], &[&other], &[&good, &good]] {
        assert_eq!(refused(fences).await.code(), Code::InvalidArgument, "{fences:?}");
    }
    assert_stale(&refused(&[&writer(4).to_string()]).await, 5);
    store.hook().fail_with(ErrorKind::Denied);
    let down = refused(&[&good]).await;
    assert_eq!(down.code(), Code::Unavailable);
    assert!(!format!("{down:?}").contains(ADDRESS));
    assert_eq!(stored(&store, LOCK).await, "A");
}

#[tokio::test]
async fn a_refusal_is_trailers_only() {
    let channel = start(&TestStore::default()).await;
    let request = http::Request::post(UNARY).header("content-type", "application/grpc+proto");
    let request = request.header(FENCE, "junk").body(tonic::body::Body::empty()).unwrap();
    let response = soon(channel.oneshot(request)).await.unwrap();
    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["content-type"], "application/grpc");
    assert_eq!(response.headers()["grpc-status"], "3");
    assert!(response.body().is_end_stream());
}

#[tokio::test]
async fn the_old_holder_is_refused_wherever_it_stopped() {
    for point in [BeforeClaim, AfterClaim, AfterRead, AfterCheck, BeforeCommit] {
        let (store, (backend, locks)) = (TestStore::default(), locks());
        let channel = start(&store).await;
        let (old, stop) = (locks.lock(LOCK).await.unwrap(), store.hook().stop_at(point));
        let (refusal, successor) = tokio::join!(call(&channel, under(&old, "A")), async {
            stop.reached().await;
            assert!(backend.expire(LOCK));
            let successor = locks.lock(LOCK).await.unwrap();
            call(&channel, under(&successor, "B")).await.unwrap();
            stop.resume();
            successor
        });
        assert_stale(&refusal.unwrap_err(), successor.token().get());
        assert_eq!(stored(&store, LOCK).await, "B", "{point:?}");

        let local = call(&channel, under(&old, "A")).await.unwrap_err();
        assert!(local.source().is_some_and(|source| source.is::<Error>()), "{local:?}");
    }
}

#[tokio::test]
async fn a_stream_that_is_refused_midway_ends_the_guard_and_raises_the_floor() {
    let (store, (_, locks)) = (TestStore::default(), locks());
    let channel = start(&store).await;
    let (guard, stop) = (locks.lock(LOCK).await.unwrap(), store.hook().stop_at(AfterRead));
    let mut client = client(&channel, SendFenceLayer::new().guard(guard.clone())).await;
    let opened = client.server_streaming(
        Request::new("A".into()),
        PathAndQuery::from_static(STREAMING),
        Raw,
    );
    let mut reports = soon(opened).await.unwrap().into_inner();
    assert_eq!(soon(reports.message()).await.unwrap().unwrap(), "started");
    stop.reached().await;

    let ahead = guard.token().get() + 1_000_000_000_000;
    call(&channel, with_fences(&[&writer(ahead).to_string()])).await.unwrap();
    stop.resume();
    assert_stale(&soon(reports.message()).await.unwrap_err(), ahead);
    assert!(!guard.is_held());
    assert!(locks.lock(LOCK).await.unwrap().token().get() > ahead);
}
