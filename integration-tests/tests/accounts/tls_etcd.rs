//! An etcd with the manual's accounts, and a second port that demands client certificates.

use integration_tests::{Certificates, DataDir, Etcd, Port, Spec};

use super::manual;

pub struct TlsEtcd {
    /// The same server on its plain port.
    pub plain: Etcd,
    pub tls_port: u16,
}

impl TlsEtcd {
    /// The arguments may name `jwt.key`.
    pub async fn start(certificates: &Certificates, extra: &[&str]) -> Self {
        let (ports, data_dir) = ([(); 3].map(|()| Port::reserve()), DataDir::create());
        certificates.install(&data_dir);
        data_dir.write("jwt.key", "signs this test's tokens");
        let ([plain, tls, peer], tls_port) =
            (ports.each_ref().map(Port::address), ports[1].number());
        // The least bcrypt cost keeps the many logins from taking the other tests' processor time.
        let args = format!(
            "--name=only --data-dir=state --initial-cluster=only=http://{peer} --bcrypt-cost=4 \
             --initial-advertise-peer-urls=http://{peer} --listen-peer-urls=http://{peer} \
             --listen-client-urls=http://{plain},https://{tls} --advertise-client-urls=https://{tls} \
             --cert-file=server.pem --key-file=server.key --trusted-ca-file=ca.pem --client-cert-auth"
        );
        let args = args.split(' ').chain(extra.iter().copied()).map(str::to_owned).collect();
        let spec = Spec { image: "etcd", program: "etcd", args, ports: ports.into(), data_dir };
        Self { plain: Etcd::start_from(spec).await, tls_port }
    }

    /// Runs the manual's commands and `more`, and turns authentication on.
    pub async fn restrict(&self, more: &[&str]) {
        let root =
            ["user add root:root", "role add root", "user grant-role root root", "auth enable"];
        let words = |line: &&str| line.split(' ').map(str::to_owned).collect();
        let documented = ["etcd backend", "etcd store"].map(manual::commands).concat();
        for words in documented.into_iter().chain(more.iter().chain(&root).map(words)) {
            self.plain.etcdctl(&Vec::from_iter(words.iter().map(String::as_str))).await;
        }
    }

    /// Without TLS.
    pub fn url(&self, user: &str) -> String {
        format!("etcd://{user}:PASSWORD@{}", self.plain.address())
    }
}
