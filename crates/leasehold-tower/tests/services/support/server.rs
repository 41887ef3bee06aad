//! An HTTP server on loopback, and clients for it.

use axum::routing::{MethodRouter, get};
use axum::{BoxError, Router};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold::{Fence, Guard};
use leasehold_tower::{FENCE, SendFenceLayer};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tower::{Layer, ServiceExt};

use super::{Fences, soon};

/// It stops with the test's runtime.
#[derive(Clone)]
pub struct Server(String);

impl Server {
    pub async fn fenced(handler: MethodRouter, layer: Fences) -> Self {
        Self::start(Self::routes(handler).layer(layer)).await
    }

    pub fn routes(handler: MethodRouter) -> Router {
        Router::new().route("/docs/{name}", handler).route("/health", get(async || "up"))
    }

    pub async fn start(app: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self(url)
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    pub fn request(&self, name: &str, item: &str) -> Request<String> {
        let path = format!("/docs/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        Request::post(self.url(&path)).body(item.into()).unwrap()
    }

    /// Posts without the client layer.
    pub fn post(&self, fence: &Fence, item: &str) -> JoinHandle<Response<String>> {
        let mut request = self.request(fence.name().as_str(), item);
        request.headers_mut().insert(FENCE, fence.to_string().try_into().unwrap());
        tokio::spawn(send(request))
    }

    pub async fn status(&self, fence: &Fence, item: &str) -> u16 {
        self.post(fence, item).await.unwrap().status().as_u16()
    }

    /// Posts through the client layer.
    pub fn post_as(&self, guard: &Guard, item: &str) -> JoinHandle<u16> {
        let layer = SendFenceLayer::new().guard(guard.clone());
        let request = self.request(guard.name().as_str(), item);
        tokio::spawn(async move { send_through(&layer, request).await.unwrap() })
    }
}

pub async fn send(request: Request<String>) -> Response<String> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = soon(client.request(request)).await.unwrap().into_parts();
    let bytes = soon(body.collect()).await.unwrap().to_bytes();
    Response::from_parts(head, String::from_utf8(bytes.into()).unwrap())
}

pub async fn send_through(
    layer: &SendFenceLayer,
    request: Request<String>,
) -> Result<u16, BoxError> {
    let client = layer.layer(Client::builder(TokioExecutor::new()).build_http());
    Ok(soon(client.oneshot(request)).await?.status().as_u16())
}
