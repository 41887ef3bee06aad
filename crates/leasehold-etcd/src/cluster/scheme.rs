//! Finds out whether the URL has `etcd://` for a TLS port, or `etcds://` for a plain one.
//!
//! etcd closes such a connection without a word, or leaves it unanswered. So the other scheme is
//! tried, with an empty request and none of the URL's secrets.

use etcd_client::{Client, ConnectOptions, TlsOptions, Txn};
use futures_util::future::select_ok;
use leasehold::Error;
use leasehold::adapter::ServerUrl;
use tokio::time::{Instant, timeout_at};

use super::config::Config;
use crate::errors::{Cause, classify};

/// The error to give, if one of the URL's ports speaks the other scheme.
pub(super) async fn mistake(config: &Config, deadline: Instant) -> Option<Error> {
    let (url, mut tries) = (config.url()?, Vec::new());
    for endpoint in &config.endpoints {
        tries.push(Box::pin(async move {
            speaks(endpoint, !config.uses_tls()).await.then_some(endpoint).ok_or(())
        }));
    }
    let (endpoint, _) = timeout_at(deadline, select_ok(tries)).await.ok()?.ok()?;
    Some(url.error(&if config.uses_tls() {
        format!(
            "etcd at {endpoint} does not use TLS; turn it on there, or write {}",
            shown_without_tls(url)
        )
    } else {
        format!("etcd at {endpoint} expects TLS; write {}", url.shown_with_scheme("etcds"))
    }))
}

/// All of the options are about TLS, so they go too.
fn shown_without_tls(url: &ServerUrl) -> String {
    let shown = url.shown_with_scheme("etcd");
    shown.split_once('?').map_or_else(|| shown.clone(), |(before, _)| format!("{before}\""))
}

async fn speaks(endpoint: &str, tls: bool) -> bool {
    // No authority is trusted, so a TLS port shows by the refusal of its certificate.
    let options = tls.then(|| ConnectOptions::new().with_tls(TlsOptions::new()));
    let ask = async { Client::connect([endpoint], options).await?.txn(Txn::new()).await };
    match ask.await.map_err(|error| classify(endpoint, error).cause) {
        Err(Cause::BadCertificate) => tls,
        Ok(_) | Err(Cause::BadLogin | Cause::Learner) => true,
        Err(_) => false,
    }
}
