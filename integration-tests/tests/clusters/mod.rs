//! Replicas, Sentinel, Redis Cluster and several etcd members, through failovers.

mod etcd_members;
mod redis_cluster;
mod replicas;
mod sentinel;
pub mod workload;
