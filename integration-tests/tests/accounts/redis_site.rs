//! Redis servers that demand client certificates, with a plain port for the administrator.

use std::collections::HashMap;

use integration_tests::{Certificates, DataDir, Port, Server, Spec, eventually};
use redis::{Cmd, FromRedisValue, Value};

use crate::{PATIENCE, manual};

pub const ADMIN_PASSWORD: &str = "admin-secret";

pub struct RedisSite {
    /// Its address is that of the plain port.
    pub server: Server,
    pub tls_port: u16,
}

impl RedisSite {
    pub async fn standalone(certificates: &Certificates) -> Self {
        Self::start(certificates, "unixsocket redis.sock", &[]).await
    }

    pub async fn cluster(certificates: &Certificates) -> Self {
        let config = "cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1";
        let site = Self::start(certificates, config, &[]).await;
        let () = site.admin(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
        let serves = || async {
            site.admin::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
        };
        eventually(PATIENCE, "the cluster serves", serves).await;
        site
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
        Self { server: Server::start(spec).await, tls_port }
    }

    pub async fn admin<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let client = redis::Client::open(self.url("", ADMIN_PASSWORD)).unwrap();
        let config = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let mut connection =
            client.get_multiplexed_async_connection_with_config(&config).await.unwrap();
        let reply = Cmd::new().arg(words).query_async(&mut connection).await;
        reply.unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    /// Runs these blocks of the manual.
    pub async fn follow(&self, titles: &[&str]) {
        for words in titles.iter().flat_map(|title| manual::commands(title)) {
            let () = self.admin(&Vec::from_iter(words.iter().map(String::as_str))).await;
        }
    }

    /// Without TLS.
    pub fn url(&self, user: &str, password: &str) -> String {
        format!("redis://{user}:{password}@{}", self.server.address())
    }

    pub async fn assert_nothing_was_denied(&self) {
        let log: Vec<HashMap<String, Value>> = self.admin(&["ACL", "LOG"]).await;
        assert!(log.is_empty(), "{log:?}");
    }
}
