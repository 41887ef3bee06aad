//! Checks of the members that the URL lists, since those are the ones that the client can move to.

use std::collections::BTreeSet;
use std::time::Duration;

use etcd_client::Client;
use futures_util::future::join_all;
use leasehold::adapter::Verdict;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Judgement, Part};
use crate::cluster::Cluster;

/// The command line comes first on its page.
const MAX_PAGE_BYTES: u64 = 64 << 10;

pub(super) async fn quorum(cluster: &Cluster, timeout: Duration) -> Judgement {
    let list = |client: &Client| {
        let mut members = client.cluster_client();
        async move { members.member_list().await }
    };
    let endpoints = cluster.each_endpoint();
    let replies = join_all(endpoints.iter().map(|endpoint| endpoint.call(timeout, list))).await;
    let (mut answering, mut voters, mut failure) = (BTreeSet::new(), None, None);
    for reply in replies {
        match reply {
            // grpc-proxy lists only itself or its like, without ids.
            Ok((reply, _)) if reply.members().iter().all(|member| member.id() == 0) => {
                let detail = "grpc-proxy hides the members: run doctor with their own addresses";
                return Ok((Verdict::NotChecked, detail.to_owned()));
            }
            Ok((reply, _)) => {
                answering.extend(reply.header().map(|header| header.member_id()));
                voters = Some(reply.members().iter().filter(|member| !member.is_learner()).count());
            }
            Err(error) => failure = Some(error),
        }
    }
    let (answering, voters) = match (voters, failure) {
        (None, Some(error)) => return Err(error),
        (voters, _) => (answering.len(), voters.unwrap_or_default()),
    };
    Ok(if answering < voters {
        (
            Verdict::Warning,
            format!(
                "{answering} of {voters} members answer through this URL: list them all, and start any that is down"
            ),
        )
    } else if voters < 3 {
        (
            Verdict::Warning,
            format!("with {voters} member(s), losing one stops all locks: run three"),
        )
    } else {
        (Verdict::Passed, format!("all {voters} members answer"))
    })
}

pub(super) async fn persistence(cluster: &Cluster, part: Part, timeout: Duration) -> Judgement {
    let endpoints = cluster.plain_endpoints().iter();
    let lines = join_all(endpoints.map(|endpoint| command_line(endpoint, timeout))).await;
    let lines = Vec::from_iter(lines.into_iter().flatten());
    let skips_syncs = |line: &String| {
        ["\"", "=true\"", "=1\""].iter().any(|end| line.contains(&format!("-unsafe-no-fsync{end}")))
    };
    let (verdict, detail) = if lines.iter().any(skips_syncs) {
        let verdict = if part == Part::Store { Verdict::Fault } else { Verdict::Warning };
        (verdict, "a power cut undoes confirmed writes: remove --unsafe-no-fsync")
    } else if lines.is_empty() {
        (Verdict::NotChecked, "etcd's flags cannot be read here; leave --unsafe-no-fsync off")
    } else {
        (Verdict::Passed, "--unsafe-no-fsync is not on etcd's command line")
    };
    Ok((verdict, detail.to_owned()))
}

/// No gRPC request tells a member's flags, but a page on its client port does.
async fn command_line(endpoint: &str, timeout: Duration) -> Option<String> {
    let mut page = Vec::new();
    let read = async {
        let mut stream = TcpStream::connect(endpoint).await?;
        let request = format!("GET /debug/vars HTTP/1.0\r\nHost: {endpoint}\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        stream.take(MAX_PAGE_BYTES).read_to_end(&mut page).await
    };
    tokio::time::timeout(timeout, read).await.ok()?.ok()?;
    let page = String::from_utf8_lossy(&page);
    page.lines().find(|line| line.starts_with("\"cmdline\"")).map(str::to_owned)
}
