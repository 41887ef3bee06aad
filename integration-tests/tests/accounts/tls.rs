//! A certificate that either side refuses is `Denied`, with the options to check.

use integration_tests::Certificates;
use leasehold::{Locks, MemoryBackend};

use super::clients::{assert_denied, locks, store};
use super::smoke;
use super::tls_etcd::TlsEtcd;
use super::tls_redis::{ADMIN_PASSWORD, TlsRedis};

/// The URL options for a client that the server accepts.
pub fn options(certificates: &Certificates) -> String {
    format!("{}&{}", authority(certificates), identity(certificates))
}

fn authority(certificates: &Certificates) -> String {
    format!("ca={}", certificates.ca().display())
}

fn identity(certificates: &Certificates) -> String {
    let (cert, key) = (certificates.client_cert(), certificates.client_key());
    format!("cert={}&key={}", cert.display(), key.display())
}

/// `base` is a URL up to its TLS options.
async fn only_the_right_certificates_pass(base: &str, right: &Certificates) {
    let wrong = Certificates::create();
    let guard = Locks::new(MemoryBackend::new()).lock("name").await.unwrap();
    for refused in [
        format!("{}&{}", authority(&wrong), identity(right)),
        authority(right),
        format!("{}&{}", authority(right), identity(&wrong)),
    ] {
        let url = format!("{base}{refused}");
        println!("{url}");
        assert_denied(locks(&url).lock("name").await, "ca, cert and key");
        assert_denied(guard.claim(&store(&url)).await.map(drop), "ca, cert and key");
    }
    smoke::briefly(&format!("{base}{}", options(right))).await;
}

#[tokio::test]
async fn on_redis_and_its_sentinel() {
    let certificates = Certificates::create();
    let primary = TlsRedis::standalone(&certificates).await;
    let base = format!("rediss://:{ADMIN_PASSWORD}@localhost:{}?", primary.tls_port);
    only_the_right_certificates_pass(&base, &certificates).await;

    let sentinel = TlsRedis::sentinel(&certificates, &primary).await;
    let base = format!(
        "rediss+sentinel://:{ADMIN_PASSWORD}@localhost:{}/main?sentinel_password={ADMIN_PASSWORD}&",
        sentinel.tls_port
    );
    only_the_right_certificates_pass(&base, &certificates).await;
}

#[tokio::test]
async fn in_a_redis_cluster() {
    let certificates = Certificates::create();
    let server = TlsRedis::cluster(&certificates).await;
    let base = format!("rediss+cluster://:{ADMIN_PASSWORD}@localhost:{}?", server.tls_port);
    only_the_right_certificates_pass(&base, &certificates).await;
}

#[tokio::test]
async fn on_etcd() {
    let certificates = Certificates::create();
    let server = TlsEtcd::start(&certificates, &[]).await;
    let base = format!("etcds://127.0.0.1:{}?", server.tls_port);
    only_the_right_certificates_pass(&base, &certificates).await;
}
