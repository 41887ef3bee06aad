//! A service that appends to a text, and clients for it.

mod store;

use std::sync::Arc;
use std::time::Duration;

use axum::routing::{MethodRouter, get, post};
use axum::{BoxError, Extension, Router};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold::{
    Fence, Fenced, Guard, Locks, MemoryBackend, Mode, Name, Namespace, Owner, Token, Unfenced,
};
use leasehold_tower::{FENCE, Refusal, RequireFenceLayer, SendFenceLayer};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tower::{Layer, ServiceExt};

pub use store::{ADDRESS, Step, TestStore};

pub const LOCK: &str = "doc";
pub const PATIENCE: Duration = Duration::from_secs(30);

pub type Handle = Extension<Fenced<TestStore>>;
pub type Fences = RequireFenceLayer<TestStore>;
/// A resource that knows nothing of fences.
pub type File = Arc<Mutex<String>>;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("waited in vain")
}

pub async fn until(condition: impl Fn() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

pub fn fence(name: &str, mode: Mode, token: u64) -> Fence {
    let (name, token) = (Name::new(name).unwrap(), Token::new(token).unwrap());
    Fence::new(Namespace::default(), name, mode, token, Owner::random())
}

pub fn writer(token: u64) -> Fence {
    fence(LOCK, Mode::Writer, token)
}

/// The lease is long, so that no renewal tells a holder that a test has expired it.
pub fn locks() -> (MemoryBackend, Locks) {
    let backend = MemoryBackend::new();
    (backend.clone(), Locks::builder(backend).ttl(PATIENCE * 10).build().unwrap())
}

/// `/docs/NAME` needs the lock `NAME`.
pub fn fences(store: &TestStore) -> Fences {
    let layer = RequireFenceLayer::new(store.clone(), |request| {
        let name = request.uri.path().strip_prefix("/docs/")?;
        Some(percent_decode_str(name).decode_utf8_lossy().into())
    });
    layer.timeout(PATIENCE)
}

pub async fn append(doc: &Fenced<TestStore>, item: &[u8]) -> leasehold::Result<()> {
    let text = doc.get("text").await?.unwrap_or_default();
    doc.store().pass(Step::AfterRead).await;
    doc.check().await?;
    doc.put("text", [&text, item].concat()).await.map(drop)
}

pub fn append_to_store() -> MethodRouter {
    post(async |doc: Handle, item: String| {
        append(&doc, item.as_bytes()).await.map_err(Refusal::from)
    })
}

pub fn append_to_file(file: &File, steps: &TestStore) -> MethodRouter {
    let (file, steps) = (file.clone(), steps.clone());
    post(move |item: String| async move {
        let text = file.lock().clone();
        steps.pass(Step::AfterRead).await;
        steps.pass(Step::AfterCheck).await;
        steps.pass(Step::BeforeCommit).await;
        *file.lock() = text + &item;
    })
}

pub async fn stored(store: &TestStore, name: &str) -> String {
    let view = Unfenced::new(store.memory.clone(), Namespace::default(), Name::new(name).unwrap());
    String::from_utf8(view.get("text").await.unwrap().unwrap_or_default()).unwrap()
}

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
