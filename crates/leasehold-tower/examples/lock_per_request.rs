//! A service that locks an account for each request, so that concurrent deposits all count.
//!
//! ```sh
//! cargo run -p leasehold-tower --example lock_per_request
//! ```

use axum::routing::post;
use axum::{BoxError, Extension, Router};
use futures_util::future::try_join_all;
use http::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold::{Fenced, Locks, MemoryBackend, MemoryStore};
use leasehold_tower::{HoldLockLayer, Refusal};
use tokio::net::TcpListener;

async fn deposit(account: Extension<Fenced<MemoryStore>>) -> Result<(), Refusal> {
    let balance: i64 = account.get_json("balance").await?.unwrap_or(0);
    tokio::task::yield_now().await;
    account.put_json("balance", &(balance + 10)).await?;
    Ok(())
}

async fn run() -> Result<Option<i64>, BoxError> {
    // Replicas on several machines would share a Redis or etcd backend and a store instead.
    let (locks, store) = (Locks::new(MemoryBackend::new()), MemoryStore::new());
    let hold = HoldLockLayer::new(locks.clone(), |request| {
        Some(format!("account/{}", request.uri.path().strip_prefix("/accounts/")?))
    });
    let app = Router::new().route("/accounts/{id}", post(deposit));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/accounts/42", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app.route_layer(hold.claim(store.clone()))).into_future());

    let client = Client::builder(TokioExecutor::new()).build_http();
    let request = Request::post(url).body(String::new())?;
    try_join_all((0..20).map(|_| client.request(request.clone()))).await?;
    Ok(locks.unfenced("account/42", &store)?.get_json("balance").await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    println!("after 20 deposits of 10, the balance is {}", run().await?.unwrap_or(0));
    Ok(())
}

#[tokio::test]
async fn no_deposit_is_lost() {
    assert_eq!(run().await.unwrap(), Some(200));
}
