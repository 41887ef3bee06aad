//! A leasehold backend or store from a URL.
