//! Asks Sentinel or Cluster which primary serves which slots.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use leasehold::adapter::quoted;
use leasehold::{Error, ErrorKind, Result};
use redis::Value;
use tokio::time::{Instant, timeout_at};

use super::config::{Address, Config};
use super::errors::{Cause, parse};
use super::node::{ConnectionKind, Node};
use super::slot_map::{SlotOwners, slot_owners, sole_owner};

/// How long the other sentinels get after the first has answered.
const STRAGGLERS: Duration = Duration::from_millis(50);

async fn ask(node: &Arc<Node>, command: &[&str], timeout: Duration) -> Result<Value> {
    let mut pipeline = redis::pipe();
    pipeline.add_command(redis::Cmd::new()).arg(command);
    Ok(node
        .send(None, ConnectionKind::Commands, &pipeline, timeout)
        .await?
        .pop()
        .unwrap_or_default())
}

/// A sentinel that is cut off still names the old primary, so the highest epoch counts.
pub(super) async fn ask_sentinels(
    sentinels: &[Arc<Node>],
    service: &str,
    timeout: Duration,
) -> Result<SlotOwners> {
    let mut answers: FuturesUnordered<_> =
        sentinels.iter().map(|node| ask_sentinel(node, service, timeout)).collect();
    let mut deadline = Instant::now() + timeout + STRAGGLERS;
    let mut best = Err(Error::new(ErrorKind::Unavailable, "no sentinel answered"));
    while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
        if answer.is_ok() {
            deadline = deadline.min(Instant::now() + STRAGGLERS);
        }
        best = match (best, answer) {
            (Ok(best), Ok(answer)) => Ok(Ord::max(best, answer)),
            (Ok(best), Err(_)) => Ok(best),
            (Err(_), answer) => answer,
        };
    }
    best.map(|(_, address)| sole_owner(address))
}

async fn ask_sentinel(
    sentinel: &Arc<Node>,
    service: &str,
    timeout: Duration,
) -> Result<(u64, Address)> {
    let reply = ask(sentinel, &["SENTINEL", "MASTER", service], timeout).await?;
    if matches!(&reply, Value::ServerError(error) if Cause::of(error) == Cause::UnknownService) {
        let (address, service) = (&sentinel.address, quoted(service));
        return Err(Error::invalid(format!(
            "the sentinel at {address} knows no service {service}: correct the URL's path"
        )));
    }
    let fields: HashMap<String, String> = parse(reply)?;
    let epoch = fields.get("config-epoch").and_then(|epoch| epoch.parse().ok());
    let epoch = epoch.ok_or_else(|| Error::unreadable("a sentinel's reply"))?;
    // While a sentinel leads a failover, those fields pair the new epoch with the old address.
    let current = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", service];
    let (host, port) = parse(ask(sentinel, &current, timeout).await?)?;
    Ok((epoch, Address::Tcp(host, port)))
}

pub(super) enum ClusterAnswer {
    Map(SlotOwners),
    /// The server at this address lacks `CLUSTER SLOTS`, as does one endpoint for a whole cluster.
    NoMap(Address),
}

/// The first answer counts: if it is out of date, a redirection corrects it.
pub(super) async fn ask_cluster(
    config: &Config,
    nodes: &[Arc<Node>],
    timeout: Duration,
) -> Result<ClusterAnswer> {
    let mut answers: FuturesUnordered<_> =
        nodes.iter().map(|node| ask_cluster_node(config, node, timeout)).collect();
    let mut last = Err(Error::new(ErrorKind::Unavailable, "no cluster node answered"));
    while let Some(answer) = answers.next().await {
        last = answer;
        if last.is_ok() {
            break;
        }
    }
    last
}

async fn ask_cluster_node(
    config: &Config,
    node: &Arc<Node>,
    timeout: Duration,
) -> Result<ClusterAnswer> {
    match ask(node, &["CLUSTER", "SLOTS"], timeout).await? {
        Value::ServerError(error) if Cause::of(&error) == Cause::NotInCluster => {
            let cause = format!("the server at {} is not part of a cluster", node.address);
            Err(config.wrong_form(&cause, ""))
        }
        Value::ServerError(error) if Cause::of(&error) == Cause::Other => {
            Ok(ClusterAnswer::NoMap(node.address.clone()))
        }
        reply => slot_owners(parse(reply)?, &node.address).map(ClusterAnswer::Map),
    }
}
