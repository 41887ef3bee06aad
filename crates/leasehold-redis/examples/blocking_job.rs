//! A program without a runtime. It works for three TTLs without a pause, and keeps its lock.
//!
//! ```sh
//! REDIS_URL=redis://127.0.0.1 cargo run -p leasehold-redis --example blocking_job
//! ```

use std::time::Duration;

use leasehold::Locks;
use leasehold::blocking::{Resume, Tasks};
use leasehold_redis::{RedisBackend, RedisStore};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("REDIS_URL").map_err(|_| "set REDIS_URL to redis://HOST")?;
    let builder = Locks::builder(RedisBackend::new(&url)?).ttl(Duration::from_secs(1));
    let locks = builder.build_blocking()?;
    let tasks = Tasks::new(locks.clone(), RedisStore::new(&url)?);

    // Without a maximum, a run that hangs would keep the lock for good.
    match tasks.resume_with(locks.lock("example/report").max_hold(Duration::from_secs(60)))? {
        Resume::Running(task) => {
            let pages = task.step("render", &()).rerun().run(|_| render())?;
            task.finish(&pages)?;
            println!("rendered {pages} pages");
        }
        other => println!("nothing to do: {other:?}"),
    }
    Ok(locks.flush()?)
}

fn render() -> std::io::Result<u32> {
    std::thread::sleep(Duration::from_secs(3));
    Ok(12)
}
