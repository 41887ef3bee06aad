//! Two clients add to one balance through an axum service. One stalls past its lease between its
//! read and its write, is refused, and starts over. No deposit is lost.
//!
//! `cargo run -p leasehold-tower --example competing_clients`

use axum::body::{Body, to_bytes};
use axum::http::{Method, Request, StatusCode};
use axum::routing::get;
use axum::{BoxError, Extension, Router};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold::{Fenced, Guard, Locks, MemoryBackend, MemoryStore};
use leasehold_tower::{Refusal, RequireFenceLayer, SendFenceLayer};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt};

const LOCK: &str = "account/42";

type Account = Extension<Fenced<MemoryStore>>;

async fn get_balance(account: Account) -> Result<Vec<u8>, Refusal> {
    Ok(account.get("balance").await?.unwrap_or_else(|| b"0".into()))
}

async fn put_balance(account: Account, balance: String) -> Result<(), Refusal> {
    account.put("balance", balance).await?;
    Ok(())
}

fn service() -> Router {
    let fences = RequireFenceLayer::new(MemoryStore::new(), |request| {
        Some(format!("account/{}", request.uri.path().strip_prefix("/accounts/")?))
    });
    Router::new().route("/accounts/{id}", get(get_balance).put(put_balance)).route_layer(fences)
}

struct Teller {
    name: &'static str,
    locks: Locks,
    url: String,
}

impl Teller {
    async fn send(
        &self,
        guard: &Guard,
        method: Method,
        body: String,
    ) -> Result<(StatusCode, String), BoxError> {
        let http = Client::builder(TokioExecutor::new()).build_http();
        let client = SendFenceLayer::new().guard(guard.clone()).layer(http);
        let action = format!("{} with token {}: {method} {body}", self.name, guard.token());
        let request = Request::builder().method(method).uri(&self.url).body(body)?;
        let (head, body) = client.oneshot(request).await?.into_parts();
        let text = String::from_utf8(to_bytes(Body::new(body), 4096).await?.into())?;
        println!("{action:<32} {} {}", head.status.as_u16(), text.trim());
        Ok((head.status, text))
    }

    async fn read(&self, guard: &Guard) -> Result<u64, BoxError> {
        Ok(self.send(guard, Method::GET, String::new()).await?.1.parse()?)
    }

    async fn write(&self, guard: &Guard, balance: u64) -> Result<StatusCode, BoxError> {
        Ok(self.send(guard, Method::PUT, balance.to_string()).await?.0)
    }

    async fn deposit(&self, amount: u64) -> Result<(), BoxError> {
        let guard = self.locks.lock(LOCK).await?;
        let balance = self.read(&guard).await?;
        assert_eq!(self.write(&guard, balance + amount).await?, StatusCode::OK);
        Ok(guard.release().await?)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/accounts/42", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, service()).into_future());

    let backend = MemoryBackend::new();
    let teller = |name| Teller { name, locks: Locks::new(backend.clone()), url: url.clone() };
    let (a, b) = (teller("A"), teller("B"));

    let stalled = a.locks.lock(LOCK).await?;
    let balance = a.read(&stalled).await?;
    println!("A stalls, and its lease runs out");
    backend.expire(LOCK);
    b.deposit(5).await?;

    println!("A wakes up, believing that it holds the lock");
    assert_eq!(a.write(&stalled, balance + 10).await?, StatusCode::CONFLICT);
    println!("A starts over");
    a.deposit(10).await?;

    assert_eq!(b.read(&b.locks.lock(LOCK).await?).await?, 15);
    println!("Both deposits are in the balance");
    Ok(())
}

#[test]
fn both_deposits_arrive() -> Result<(), BoxError> {
    main()
}
