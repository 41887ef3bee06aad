//! A service that appends to a text.

mod server;
mod store;

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::routing::{MethodRouter, post};
use leasehold::{
    Fence, Fenced, Locks, MemoryBackend, Mode, Name, Namespace, Owner, Token, Unfenced,
};
use leasehold_tower::{Refusal, RequireFenceLayer};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

pub use server::{Server, send, send_through};
pub use store::{ADDRESS, Point, TestStore};

pub const LOCK: &str = "doc";
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub type Handle = Extension<Fenced<TestStore>>;
pub type Fences = RequireFenceLayer<TestStore>;
/// A resource that knows nothing of fences.
pub type File = Arc<Mutex<String>>;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future).await.expect("waited in vain")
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
    (backend.clone(), Locks::builder(backend).ttl(TIMEOUT * 10).build().unwrap())
}

/// `/docs/NAME` needs the lock `NAME`.
pub fn fences(store: &TestStore) -> Fences {
    let layer = RequireFenceLayer::new(store.clone(), |request| {
        let name = request.uri.path().strip_prefix("/docs/")?;
        Some(percent_decode_str(name).decode_utf8_lossy().into())
    });
    layer.timeout(TIMEOUT)
}

pub async fn append(doc: &Fenced<TestStore>, item: &[u8]) -> leasehold::Result<()> {
    let text = doc.get("text").await?.unwrap_or_default();
    doc.store().hook().pass(Point::AfterRead).await;
    doc.check().await?;
    doc.put("text", [&text, item].concat()).await.map(drop)
}

pub fn append_to_store() -> MethodRouter {
    post(async |doc: Handle, item: String| {
        append(&doc, item.as_bytes()).await.map_err(Refusal::from)
    })
}

pub fn append_to_file(file: &File, store: &TestStore) -> MethodRouter {
    let (file, store) = (file.clone(), store.clone());
    post(move |item: String| async move {
        let text = file.lock().clone();
        store.hook().pass(Point::AfterRead).await;
        store.hook().pass(Point::AfterCheck).await;
        store.hook().pass(Point::BeforeCommit).await;
        *file.lock() = text + &item;
    })
}

pub async fn stored(store: &TestStore, name: &str) -> String {
    let view = Unfenced::new(store.inner().clone(), Namespace::default(), Name::new(name).unwrap());
    String::from_utf8(view.get("text").await.unwrap().unwrap_or_default()).unwrap()
}
