//! Redis and Valkey as a leasehold backend and store.
