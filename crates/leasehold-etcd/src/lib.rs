//! etcd as a leasehold backend and store.
