//! Clients of a target. Each has connections of its own, as another process would have.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Keyspace, Request, Ticket};
use leasehold::{Backend, Locks, LocksBuilder, Name, Namespace, Store, Unfenced};
use tokio::process::Command;

use super::Target;
use crate::{Proxy, SOON, TTL, shell};

impl Target {
    /// Where the leases are, below [`Locks`].
    pub fn backend(&self) -> Arc<dyn Backend> {
        leasehold_connect::backend(&self.backend_url()).expect("read the backend's URL")
    }

    /// Where the data is.
    pub fn store(&self) -> Arc<dyn Store> {
        leasehold_connect::store(&self.store_url()).expect("read the store's URL")
    }

    /// The settings of a client at `url`. Its timeout is long, so that a busy machine does not
    /// look like a fault.
    pub fn builder(&self, url: &str) -> LocksBuilder {
        let backend = leasehold_connect::backend(url).expect("read the backend's URL");
        Locks::builder(backend).namespace(self.namespace.as_str()).ttl(TTL).timeout(SOON)
    }

    /// A client with the settings of [`builder`](Self::builder).
    pub fn client(&self) -> Locks {
        self.builder(&self.backend_url()).build().expect("build a client")
    }

    /// A client behind `proxy`, which gives up on a request after two seconds.
    pub fn client_via(&self, proxy: &Proxy) -> Locks {
        let builder = self.builder(&self.url_via(proxy)).timeout(Duration::from_secs(6));
        builder.build().expect("build a client")
    }

    /// A client with the library's own TTL and timeout.
    pub fn default_client(&self) -> Locks {
        let builder = Locks::builder(self.backend()).namespace(self.namespace.as_str());
        builder.build().expect("build a client")
    }

    /// One acquisition below [`Locks`], for tests that make each request themselves.
    pub fn ticket(&self, backend: &dyn Backend, name: &str, ttl: Duration) -> Arc<dyn Ticket> {
        let (keyspace, name) = (Keyspace::new(self.namespace.clone()), Name::new(name));
        backend.ticket(Request::new(keyspace, name.expect("name a lock"), ttl))
    }

    /// The data of the lock `name`, seen from outside.
    pub fn data(&self, name: &str) -> Unfenced<Arc<dyn Store>> {
        let name = Name::new(name).expect("name a lock");
        Unfenced::new(self.store(), self.namespace.clone(), name).with_timeout(SOON)
    }

    /// [`shell`] in the target's folder, where `leasehold` uses the target.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = shell(self.folder(), script);
        shell.env("LEASEHOLD_BACKEND", self.backend_url()).env("LEASEHOLD_STORE", self.store_url());
        if self.namespace != Namespace::default() {
            shell.env("LEASEHOLD_NAMESPACE", self.namespace.as_str());
        }
        shell
    }
}
