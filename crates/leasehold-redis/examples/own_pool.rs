//! Locks and fenced data over the pool that an application has already.
//!
//! ```sh
//! REDIS_URL=redis://127.0.0.1 cargo run -p leasehold-redis --example own_pool
//! ```

use leasehold::{Locks, Query};
use leasehold_redis::deadpool_redis::{Config, Runtime};
use leasehold_redis::{RedisBackend, RedisStore, redis};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("REDIS_URL").map_err(|_| "set REDIS_URL to redis://HOST")?;
    let pool = Config::from_url(url).create_pool(Some(Runtime::Tokio1))?;

    let locks = Locks::new(RedisBackend::from_pool(pool.clone()));
    let store = RedisStore::from_pool(pool.clone());

    let page = locks.lock("example/page").claim(&store).await?;
    let visits = page.get_json::<u64>("visits").await?.unwrap_or(0) + 1;
    page.put_json("visits", &visits).await?;
    println!("visit {visits}, under the fence {}", serde_json::to_string(page.fence())?);

    let mut held = locks.list_stream(&Query::prefix("example/"));
    while let Some(lock) = held.try_next().await? {
        println!("{}", serde_json::to_string(&lock)?);
    }
    page.release().await?;

    // The pool is still all the application's.
    redis::cmd("PING").exec_async(&mut pool.get().await?).await?;
    Ok(())
}
