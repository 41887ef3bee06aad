//! Redis servers that demand client certificates, with a plain port for the administrator.

use std::collections::HashMap;

use integration_tests::{Certificates, DataDir, Port, Redis, SOON, Spec, eventually};
use redis::Value;

use super::manual;

pub const ADMIN_PASSWORD: &str = "admin-secret";

pub struct TlsRedis {
    /// The same server on its plain port, as the administrator.
    pub plain: Redis,
    pub tls_port: u16,
}

impl TlsRedis {
    pub async fn standalone(certificates: &Certificates) -> Self {
        Self::start(certificates, "unixsocket redis.sock", &[]).await
    }

    pub async fn cluster(certificates: &Certificates) -> Self {
        let config = "cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1";
        let server = Self::start(certificates, config, &[]).await;
        let () = server.plain.query(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
        let serves = || async {
            server.plain.query::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
        };
        eventually(SOON, "the cluster serves", serves).await;
        server
    }

    /// Watches `primary` as the service `main`.
    pub async fn sentinel(certificates: &Certificates, primary: &Self) -> Self {
        let config = format!(
            "tls-replication yes\nsentinel monitor main 127.0.0.1 {} 1\n\
             sentinel auth-pass main {ADMIN_PASSWORD}",
            primary.tls_port
        );
        Self::start(certificates, &config, &["--sentinel"]).await
    }

    async fn start(certificates: &Certificates, config: &str, extra: &[&str]) -> Self {
        let (plain, (tls, bus)) = (Port::reserve(), Port::reserve_with_cluster_bus());
        let (data_dir, plain_port, tls_port) = (DataDir::create(), plain.number(), tls.number());
        certificates.install(&data_dir);
        let config = format!(
            "bind 127.0.0.1\nport {plain_port}\ntls-port {tls_port}\nrequirepass {ADMIN_PASSWORD}\n\
             tls-cert-file server.pem\ntls-key-file server.key\ntls-ca-cert-file ca.pem\n{config}\n"
        );
        data_dir.write("redis.conf", config);
        let args = ["redis.conf"].iter().chain(extra).map(ToString::to_string).collect();
        let ports = vec![plain, tls, bus];
        let spec = Spec { image: "redis", program: "redis-server", args, ports, data_dir };
        Self { plain: Redis::start_from(spec, Some(ADMIN_PASSWORD)).await, tls_port }
    }

    /// Runs these blocks of the manual.
    pub async fn follow(&self, titles: &[&str]) {
        for words in titles.iter().flat_map(|title| manual::commands(title)) {
            let () = self.plain.query(&Vec::from_iter(words.iter().map(String::as_str))).await;
        }
    }

    /// Without TLS.
    pub fn url(&self, user: &str, password: &str) -> String {
        format!("redis://{user}:{password}@{}", self.plain.address())
    }

    pub async fn assert_nothing_was_denied(&self) {
        let log: Vec<HashMap<String, Value>> = self.plain.query(&["ACL", "LOG"]).await;
        assert!(log.is_empty(), "{log:?}");
    }
}
