//! A PostgreSQL primary and its standby, with PgBouncer for half of the workers.

use integration_tests::{PgBouncer, PostgresPair, Proxy};
use leasehold::adapter::async_trait;
use tokio::time::sleep;

use super::{Topology, silence};
use crate::plan::Fault;
use crate::plan::Kind::{self, Failover, Flush, Kill, Partition, Pause, Pooler, Restore, Silence};

/// By default PgBouncer would refuse everyone for 15 s after a server has.
const POOLER_SETTINGS: &str = "server_login_retry = 0.2\n";

pub struct Pooled {
    pair: PostgresPair,
    bouncer: PgBouncer,
    /// Leads PgBouncer to the primary, as an address that moves with it does.
    to_primary: Proxy,
    /// For the two servers, and for PgBouncer.
    fronts: [Proxy; 3],
    is_durable: bool,
}

impl Pooled {
    pub async fn start(is_durable: bool) -> Self {
        let commits = if is_durable { "synchronous_commit=on" } else { "synchronous_commit=local" };
        let pair = PostgresPair::start_with(&[commits]).await;
        let to_primary = Proxy::start(pair.primary().address()).await;
        let bouncer =
            PgBouncer::start_before(pair.primary(), to_primary.address(), POOLER_SETTINGS).await;
        let [first, second] = pair.members().each_ref().map(|it| Proxy::start(it.address()));
        let fronts = [first.await, second.await, Proxy::start(bouncer.address()).await];
        Self { pair, bouncer, to_primary, fronts, is_durable }
    }

    async fn fail_over(&self) {
        self.to_primary.redirect(self.pair.standby().address());
        self.pair.fail_over().await;
    }
}

#[async_trait(?Send)]
impl Topology for Pooled {
    fn kinds(&self) -> &'static [Kind] {
        match self.is_durable {
            true => &[Kill, Pause, Partition, Failover, Silence, Pooler],
            false => &[Partition],
        }
    }

    fn urls(&self) -> Vec<String> {
        let [first, second, bouncer] = self.fronts.each_ref().map(Proxy::address);
        let database = self.pair.primary().database();
        let both =
            database.via(first).url().replace(&format!("{first}/"), &format!("{first},{second}/"));
        vec![both, database.via(bouncer).url()]
    }

    fn fronts(&self) -> &[Proxy] {
        &self.fronts
    }

    async fn inject(&self, fault: Fault) {
        let pair = &self.pair;
        match fault.kind {
            Kill => {
                let victim = if fault.hits_primary { pair.primary() } else { pair.standby() };
                victim.crash().await;
                sleep(fault.length).await;
                victim.recover().await;
            }
            Pause => {
                self.fronts.iter().for_each(Proxy::freeze);
                sleep(fault.length).await;
                self.fronts.iter().for_each(Proxy::thaw);
            }
            Partition => {
                pair.link().freeze();
                pair.primary().cancelling_waits(sleep(fault.length)).await;
                self.fail_over().await;
            }
            Failover => self.fail_over().await,
            Silence => silence(self, fault).await,
            Pooler => {
                self.bouncer.server().kill().await;
                sleep(fault.length).await;
                self.bouncer.server().start_again().await;
            }
            Flush | Restore => unreachable!("these are not among its kinds"),
        }
    }

    async fn wait_until_healthy(&self) {
        self.pair.wait_until_healthy().await;
    }
}
