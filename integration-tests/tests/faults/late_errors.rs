//! etcd applies a request, and answers it with an error all the same.

use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Bytes;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{Request, Response};
use leasehold::{ErrorKind, Fence, Fenced, Mode, Name, Namespace, Owner, Token};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

const SPACE_EXCEEDED: &str = "etcdserver: mvcc: database space exceeded";
const REPLY_TOO_LARGE: &str = "trying to send message larger than max (5000000 vs. 4194304)";

#[derive(Clone, Copy, Default)]
enum Answering {
    #[default]
    Truly,
    /// The next request that has this text is applied, and then fails with that message.
    Falsely(&'static str, &'static str),
    /// As under the alarm that follows: acquires and a lease's gate cannot be put.
    AsFull,
}

/// Passes gRPC calls on to etcd, on loopback, until the story's runtime ends.
#[derive(Clone, Default)]
struct Relay(Arc<Mutex<Answering>>);

impl Relay {
    /// Gives its URL too.
    async fn start(site: &Site) -> (Self, String) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("etcd://{}", listener.local_addr().unwrap());
        let (relay, etcd) = (Self::default(), site.etcd().address());
        let serving = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(client, etcd));
            }
        });
        (relay, url)
    }

    fn fail_after_applying(&self, text: &'static str, message: &'static str) {
        *self.0.lock() = Answering::Falsely(text, message);
    }

    async fn serve(self, client: TcpStream, etcd: SocketAddr) -> Option<()> {
        let (server, driver) =
            h2::client::handshake(TcpStream::connect(etcd).await.ok()?).await.ok()?;
        tokio::spawn(driver);
        let mut client = h2::server::handshake(client).await.ok()?;
        loop {
            let (request, respond) = client.accept().await?.ok()?;
            tokio::spawn(self.clone().call(server.clone(), request, respond));
        }
    }

    async fn call(
        self,
        server: SendRequest<Bytes>,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Option<()> {
        let (head, mut body) = request.into_parts();
        // Each message of these stories fits in one frame.
        let message = body.data().await?.ok()?;
        body.flow_control().release_capacity(message.len()).ok()?;
        let has = |text: &str| message.windows(text.len()).any(|part| part == text.as_bytes());
        let answering = *self.0.lock();
        if matches!(answering, Answering::AsFull) && has("/gate/") {
            return fail(respond, SPACE_EXCEEDED);
        }
        let mut server = server.ready().await.ok()?;
        let (reply, mut onward) = server.send_request(Request::from_parts(head, ()), false).ok()?;
        onward.send_data(message.clone(), false).ok()?;
        tokio::spawn(pass_on(body, onward));
        let (head, body) = reply.await.ok()?.into_parts();
        if let Answering::Falsely(text, error) = answering
            && has(text)
        {
            *self.0.lock() =
                if error == SPACE_EXCEEDED { Answering::AsFull } else { Answering::Truly };
            return fail(respond, error);
        }
        let back = respond.send_response(Response::from_parts(head, ()), body.is_end_stream());
        pass_on(body, back.ok()?).await
    }
}

async fn pass_on(mut from: RecvStream, mut to: SendStream<Bytes>) -> Option<()> {
    while let Some(data) = from.data().await {
        let data = data.ok()?;
        from.flow_control().release_capacity(data.len()).ok()?;
        to.send_data(data, false).ok()?;
    }
    match poll_fn(|context| from.poll_trailers(context)).await.ok()? {
        Some(trailers) => to.send_trailers(trailers).ok(),
        None => to.send_data(Bytes::new(), true).ok(),
    }
}

fn fail(mut respond: SendResponse<Bytes>, message: &str) -> Option<()> {
    const RESOURCE_EXHAUSTED: u16 = 8;
    let head = Response::builder().header("content-type", "application/grpc");
    let head = head.header("grpc-status", RESOURCE_EXHAUSTED).header("grpc-message", message);
    respond.send_response(head.body(()).unwrap(), true).ok().map(drop)
}

run_on!(an_acquire_that_fails_after_it_was_applied_leaves_no_key: etcd);
async fn an_acquire_that_fails_after_it_was_applied_leaves_no_key(kind: Kind) {
    for message in [SPACE_EXCEEDED, REPLY_TOO_LARGE] {
        let site = Site::shared(kind).await;
        let (relay, url) = Relay::start(&site).await;
        let backend = leasehold_connect::backend(&url).unwrap();
        let ticket = site.ticket(&*backend, NAME, LONG_TTL);

        relay.fail_after_applying(NAME, message);
        ticket.acquire(SOON).await.unwrap_err();
        assert!(holder(&site.client()).await.is_some(), "it was not applied");
        assert!(ticket.release(SOON).await.unwrap(), "{message}");
        assert_eq!(holder(&site.client()).await, None);
    }
}

run_on!(the_acquire_that_fills_etcd_gets_its_lock_and_costs_no_other: etcd);
async fn the_acquire_that_fills_etcd_gets_its_lock_and_costs_no_other(kind: Kind) {
    let site = Site::shared(kind).await;
    let (relay, url) = Relay::start(&site).await;
    let locks = site.builder(&url).build().unwrap();
    // It keeps the shared lease alive, and with it any key that nobody answers for.
    let other = locks.lock("other").await.unwrap();

    relay.fail_after_applying(NAME, SPACE_EXCEEDED);
    let guard = locks.lock(NAME).await.unwrap();
    assert_eq!(holder(&locks).await, Some(guard.token()));
    guard.release().await.unwrap();
    assert_eq!(holder(&locks).await, None);
    until_renewed(&other).await;
}

run_on!(a_claim_that_fills_etcd_is_perhaps_applied: etcd);
async fn a_claim_that_fills_etcd_is_perhaps_applied(kind: Kind) {
    let site = Site::shared(kind).await;
    let (relay, url) = Relay::start(&site).await;
    let (namespace, name) = (Namespace::new(&site.namespace).unwrap(), Name::new(NAME).unwrap());
    let fence = Fence::new(namespace, name, Mode::Writer, Token::new(7).unwrap(), Owner::random());

    relay.fail_after_applying("0000000000000007:", SPACE_EXCEEDED);
    let error = leasehold_connect::store(&url).unwrap().claim(&fence, SOON).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Indeterminate, "{error}");
    Fenced::attach(site.store(), fence).check().await.unwrap();
}
