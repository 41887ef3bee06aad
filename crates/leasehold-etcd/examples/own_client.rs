//! Locks and fenced data over the etcd client that an application has already.
//!
//! ```sh
//! ETCD_ENDPOINT=127.0.0.1:2379 cargo run -p leasehold-etcd --example own_client
//! ```

use std::time::Duration;

use leasehold::Locks;
use leasehold_etcd::etcd_client::{Client, ConnectOptions};
use leasehold_etcd::{EtcdBackend, EtcdStore};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let endpoint = std::env::var("ETCD_ENDPOINT").map_err(|_| "set ETCD_ENDPOINT to HOST:PORT")?;
    let options = ConnectOptions::new()
        .with_require_leader(true)
        .with_connect_timeout(Duration::from_secs(1))
        .with_keep_alive(Duration::from_secs(5), Duration::from_secs(1));
    let client = Client::connect([endpoint], Some(options)).await?;

    let locks = Locks::new(EtcdBackend::from_client(client.clone()));
    let store = EtcdStore::from_client(client);

    let page = locks.lock("example/page").claim(&store).await?;
    let visits = page.get_json::<u64>("visits").await?.unwrap_or(0) + 1;
    page.put_json("visits", &visits).await?;
    println!("visit {visits}, under token {}", page.token());
    Ok(page.release().await?)
}
