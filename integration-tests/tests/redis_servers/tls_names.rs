//! Servers announce IP addresses, and their certificates name only the host.

use integration_tests::{Certificates, NAME, SOON, Waiter, eventually};
use leasehold::ErrorKind;
use leasehold_redis::RedisWrites;

use super::clients::{locks, says, store, works};
use crate::accounts::tls::options;
use crate::accounts::tls_redis::{ADMIN_PASSWORD, TlsRedis};

async fn the_option_checks_the_seeds_name(url: &str, primary: &TlsRedis) {
    says(locks(url).lock(NAME).await, ErrorKind::Denied, &["tls_server_name=localhost"]);
    let another = format!("{url}&tls_server_name=another.test");
    says(locks(&another).lock(NAME).await, ErrorKind::Denied, &["another.test"]);

    let url = format!("{url}&tls_server_name=localhost");
    works(&url).await;
    let locks = locks(&url);
    let data = locks.lock(NAME).claim(&store(&url)).await.unwrap();
    data.run_script::<()>("return", None::<&str>, None::<&str>).await.unwrap();
    let waiter = Waiter::queue(locks.lock(NAME), &locks, NAME).await;
    let channels = || primary.plain.query::<Vec<String>>(&["PUBSUB", "CHANNELS", "leasehold/*"]);
    eventually(SOON, "the waiter listens", || async { !channels().await.is_empty() }).await;
    data.release().await.unwrap();
    waiter.granted_within(SOON).await.release().await.unwrap();
}

#[tokio::test]
async fn in_a_cluster() {
    let certificates = Certificates::naming(&["localhost"]);
    let node = TlsRedis::cluster(&certificates).await;
    let (port, tls) = (node.tls_port, options(&certificates));
    let url = format!("rediss+cluster://:{ADMIN_PASSWORD}@localhost:{port}?{tls}");
    the_option_checks_the_seeds_name(&url, &node).await;
}

#[tokio::test]
async fn under_sentinel() {
    let certificates = Certificates::naming(&["localhost"]);
    let primary = TlsRedis::standalone(&certificates).await;
    let sentinel = TlsRedis::sentinel(&certificates, &primary).await;
    let (port, tls) = (sentinel.tls_port, options(&certificates));
    let url = format!(
        "rediss+sentinel://:{ADMIN_PASSWORD}@localhost:{port}/main?{tls}\
         &sentinel_password={ADMIN_PASSWORD}"
    );
    the_option_checks_the_seeds_name(&url, &primary).await;
}
