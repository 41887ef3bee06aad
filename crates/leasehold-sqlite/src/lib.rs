//! SQLite as a leasehold backend and store, for processes on one host.
