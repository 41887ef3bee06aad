//! A relay before etcd that can answer an applied request with an error.

use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Bytes;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{Request, Response};
use integration_tests::Target;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

pub const SPACE_EXCEEDED: &str = "etcdserver: mvcc: database space exceeded";

#[derive(Clone, Copy, Default)]
enum Answering {
    #[default]
    Truly,
    /// The next request that has this text is applied, and then fails with that message.
    Falsely(&'static str, &'static str),
    /// As under the alarm that follows: acquires and a lease's acquire epoch cannot be put.
    AsFull,
}

/// Passes gRPC calls on to etcd, on loopback, until the story's runtime ends.
#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<Answering>>);

impl Relay {
    /// Gives its URL too.
    pub async fn start(target: &Target) -> (Self, String) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("etcd://{}", listener.local_addr().unwrap());
        let (relay, etcd) = (Self::default(), target.etcd().address());
        let serving = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(client, etcd));
            }
        });
        (relay, url)
    }

    pub fn fail_after_applying(&self, text: &'static str, message: &'static str) {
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
