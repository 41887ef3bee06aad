//! One MySQL or MariaDB server, as a store.

use integration_tests::{Kind as Server, MySql, Proxy};
use leasehold::adapter::async_trait;
use tokio::time::sleep;

use super::{Topology, silence};
use crate::plan::Fault;
use crate::plan::Kind::{self, Kill, Pause, Silence};

pub struct Single {
    server: MySql,
    fronts: [Proxy; 1],
    is_durable: bool,
}

impl Single {
    pub async fn start(kind: Server, is_durable: bool) -> Self {
        // With this, a commit stays in the server's memory for up to a minute.
        let forgetful = [
            "innodb-flush-log-at-trx-commit=0",
            "innodb-flush-log-at-timeout=60",
            "loose-innodb-log-writer-threads=OFF",
        ];
        let server = MySql::start_with(kind, if is_durable { &[] } else { &forgetful }).await;
        Self { fronts: [Proxy::start(server.address()).await], server, is_durable }
    }
}

#[async_trait(?Send)]
impl Topology for Single {
    fn kinds(&self) -> &'static [Kind] {
        if self.is_durable { &[Kill, Pause, Silence] } else { &[Kill] }
    }

    fn urls(&self) -> Vec<String> {
        vec![self.server.database().via(self.fronts[0].address()).url()]
    }

    fn fronts(&self) -> &[Proxy] {
        &self.fronts
    }

    async fn inject(&self, fault: Fault) {
        let server = self.server.server();
        match fault.kind {
            Kill => {
                server.kill().await;
                sleep(fault.length).await;
                self.server.recover().await;
            }
            Pause => {
                server.pause().await;
                sleep(fault.length).await;
                server.resume().await;
            }
            _ => silence(self, fault).await,
        }
    }

    /// It is when a fault has ended.
    async fn wait_until_healthy(&self) {}
}
