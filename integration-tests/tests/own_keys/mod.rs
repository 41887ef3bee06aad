//! The application's own Redis and etcd keys, behind the fence.

mod etcd_txns;
mod holder;
mod own_key;
mod redis_work;
mod stalls;
