//! The contract tests that every leasehold backend and store must pass.
