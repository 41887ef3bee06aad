//! URLs that list a member which is silent, or down.

use std::net::SocketAddr;
use std::time::Duration;

use integration_tests::{Etcd, NAME, Port, Proxy, SOON, eventually};
use leasehold::adapter::Keyspace;
use leasehold::{Backend, ErrorKind, Name, Namespace, Result};
use leasehold_etcd::EtcdBackend;

async fn one_attempt(account: &str, members: &[SocketAddr], timeout: Duration) -> Result<()> {
    let members = Vec::from_iter(members.iter().map(ToString::to_string)).join(",");
    let backend = EtcdBackend::new(&format!("etcd://{account}{members}")).unwrap();
    let keyspace = Keyspace::new(Namespace::default());
    backend.status(&keyspace, &Name::new(NAME).unwrap(), timeout).await.map(drop)
}

async fn silent_member(etcd: &Etcd) -> Proxy {
    let proxy = Proxy::start(etcd.address()).await;
    proxy.freeze();
    proxy
}

#[tokio::test]
async fn a_wrong_password_is_denied_whatever_the_other_members_do() {
    let etcd = Etcd::start_with_auth().await;
    let (silent, down) = (silent_member(&etcd).await, Port::reserve());
    let members = [etcd.address(), silent.address(), down.address()];
    eventually(SOON, "the login is denied", async || {
        let error = one_attempt("root:wrong@", &members, Duration::from_secs(2)).await.unwrap_err();
        error.kind() == ErrorKind::Denied
    })
    .await;
}

#[tokio::test]
async fn only_a_silent_member_is_said_not_to_answer() {
    let etcd = Etcd::start().await;
    let (silent, down) = (silent_member(&etcd).await, Port::reserve());
    let says = async |members: &[SocketAddr], start: String| {
        eventually(SOON, &start, async || {
            // Too short to ask the members 150 ms apart.
            let error = one_attempt("", members, Duration::from_millis(140)).await.unwrap_err();
            error.to_string().starts_with(&start)
        })
        .await;
    };
    let (silent, down) = (silent.address(), down.address());
    says(&[down, down], format!("etcd at {down}: ")).await;
    let both = format!("cannot connect to etcd at {silent}: no answer in time; etcd at {down}: ");
    says(&[silent, down], both).await;
}
