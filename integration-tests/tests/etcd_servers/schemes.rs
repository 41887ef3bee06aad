//! A URL whose scheme does not fit its port.

use integration_tests::{Certificates, DataDir, Etcd, NAME, Port, Spec, fails_with};
use leasehold::ErrorKind;
use leasehold_etcd::EtcdStore;

use super::client;

/// Both the backend and the store must refuse `url` with `words`, and keep its password secret.
async fn assert_refused(url: String, words: String) {
    let (locked, connected) = tokio::join!(client(&url).lock(NAME), EtcdStore::connect(&url));
    for result in [locked.map(drop), connected.map(drop)] {
        let message = fails_with(ErrorKind::Invalid, result).to_string();
        assert!(message.contains(&words) && !message.contains("secret"), "{message}");
    }
}

#[tokio::test]
async fn the_message_names_the_cause_and_the_url_to_write() {
    let (certificates, data_dir) = (Certificates::create(), DataDir::create());
    certificates.install(&data_dir);
    let ports = [(); 3].map(|()| Port::reserve());
    let [plain, tls, peer] = ports.each_ref().map(Port::address);
    let args = format!(
        "--initial-cluster=default=http://{peer} --initial-advertise-peer-urls=http://{peer} \
         --listen-peer-urls=http://{peer} --listen-client-urls=http://{plain},https://{tls} \
         --advertise-client-urls=https://{tls} --cert-file=server.pem --key-file=server.key"
    );
    let args = args.split(' ').map(str::to_owned).collect();
    let spec = Spec { image: "etcd", program: "etcd", args, ports: ports.into(), data_dir };
    let _etcd = Etcd::start_from(spec).await;
    let (ca, closed) = (certificates.ca().display().to_string(), Port::reserve());
    let closed = closed.address();

    let (needs_tls, lacks_tls) = ("expects TLS; write", "use TLS; turn it on there, or write");
    tokio::join!(
        assert_refused(format!("etcd://{tls}"), format!("{needs_tls} \"etcds://{tls}\"")),
        assert_refused(
            format!("etcd://me:secret@{closed},{tls}"),
            format!("{needs_tls} \"etcds://me:***@{closed},{tls}\"")
        ),
        assert_refused(
            format!("etcds://{plain}?ca={ca}"),
            format!("{lacks_tls} \"etcd://{plain}\"")
        ),
        assert_refused(
            format!("etcds://me:secret@{plain}?ca={ca}"),
            format!("{lacks_tls} \"etcd://me:***@{plain}\"")
        ),
    );
}
