//! A consumer with 64 partitions. Start several, and stop, kill or freeze any of them.
//!
//! ```sh
//! export LEASEHOLD_BACKEND=redis://127.0.0.1 LEASEHOLD_STORE=redis://127.0.0.1
//! cargo run -p leasehold-connect --example consumer
//! ```
//!
//! It prints the partition, the token and the offset of each commit. Ctrl-C hands its partitions over.

use std::time::Duration;

use leasehold::{Locks, Partition, Store};
use tokio::time::timeout;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = |variable| std::env::var(variable).map_err(|_| format!("set {variable} to a URL"));
    let locks = Locks::new(leasehold_connect::backend(&url("LEASEHOLD_BACKEND")?)?);
    let store = leasehold_connect::store(&url("LEASEHOLD_STORE")?)?;

    let shutdown = async { drop(tokio::signal::ctrl_c().await) };
    let orders = locks.partitions("example/orders", 64).ttl(Duration::from_secs(3));
    Ok(orders.run(shutdown, |partition| consume(partition, &store)).await?)
}

async fn consume<S: Store + Clone>(partition: Partition, store: &S) -> leasehold::Result<()> {
    let state = partition.guard().claim(store).await?;
    let mut offset: u64 = state.get_json("offset").await?.unwrap_or(0);
    loop {
        offset += 1;
        state.put_json("offset", &offset).await?;
        println!("{} {} {offset}", partition.number(), state.token());
        // A real consumer waits for its next message here.
        if timeout(Duration::from_millis(500), partition.stopping()).await.is_ok() {
            return Ok(());
        }
    }
}
