//! Redis servers and URLs as people have them: full, hosted, large, demoted, or named wrongly.

mod clients;
mod crowded;
mod demoted;
mod idle;
mod large;
mod one_endpoint;
mod refusals;
mod settings;
mod tls_names;
mod urls;
mod wrong_scheme;
