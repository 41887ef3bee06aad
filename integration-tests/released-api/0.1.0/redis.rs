//! The crate `leasehold-redis`.

use std::fmt::Debug;

use leasehold::{Backend, Fenced, Result, Store};
use leasehold_redis::{RedisBackend, RedisReads, RedisStore, RedisWrites};

use crate::{exactly, send};

use leasehold_redis::redis;

fn hash_tag(name: &str) -> &'static str {
    exactly::<&'static str>(leasehold_redis::hash_tag(name))
}

mod redis_backend {
    use super::*;

    fn traits(this: RedisBackend) -> impl Clone + Debug + Backend + Send + Sync + Unpin {
        this
    }

    async fn connect(url: &str) -> Result<RedisBackend> {
        send(RedisBackend::connect(url)).await
    }

    fn new(url: &str) -> Result<RedisBackend> {
        RedisBackend::new(url)
    }
}

mod redis_reads {
    use super::*;

    fn read_commands<A, T: redis::FromRedisValue>(
        this: &Fenced<RedisStore, A>,
        commands: &[redis::Cmd],
    ) -> impl Future<Output = Result<T>> + Send {
        <Fenced<RedisStore, A> as RedisReads>::read_commands::<T>(this, commands)
    }

    fn read_script<A, T: redis::FromRedisValue>(
        this: &Fenced<RedisStore, A>,
        source: &str,
        keys: impl redis::ToRedisArgs + Send,
        arguments: impl redis::ToRedisArgs + Send,
    ) -> impl Future<Output = Result<T>> + Send {
        <Fenced<RedisStore, A> as RedisReads>::read_script::<T>(this, source, keys, arguments)
    }

    fn is_redis_reads<A>(this: Fenced<RedisStore, A>) -> impl RedisReads {
        this
    }
}

mod redis_store {
    use super::*;

    fn traits(this: RedisStore) -> impl Clone + Debug + Store + Send + Sync + Unpin {
        this
    }

    async fn connect(url: &str) -> Result<RedisStore> {
        send(RedisStore::connect(url)).await
    }

    fn new(url: &str) -> Result<RedisStore> {
        RedisStore::new(url)
    }
}

mod redis_writes {
    use super::*;

    fn run_commands<T: redis::FromRedisValue>(
        this: &Fenced<RedisStore>,
        commands: &[redis::Cmd],
    ) -> impl Future<Output = Result<T>> + Send {
        <Fenced<RedisStore> as RedisWrites>::run_commands::<T>(this, commands)
    }

    fn run_script<T: redis::FromRedisValue>(
        this: &Fenced<RedisStore>,
        source: &str,
        keys: impl redis::ToRedisArgs + Send,
        arguments: impl redis::ToRedisArgs + Send,
    ) -> impl Future<Output = Result<T>> + Send {
        <Fenced<RedisStore> as RedisWrites>::run_script::<T>(this, source, keys, arguments)
    }

    fn is_redis_writes(this: Fenced<RedisStore>) -> impl RedisWrites {
        this
    }
}
