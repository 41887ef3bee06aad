//! What the Sentinel and Cluster fixtures share: Redis servers that replicate.

use std::collections::HashMap;
use std::time::Duration;

use redis::FromRedisValue;
use tokio::time::timeout;

use crate::Redis;

/// Generous, because an election can take several rounds on a loaded machine.
pub(crate) const HEALING_TIMEOUT: Duration = Duration::from_secs(60);
/// After this, a member counts as paused.
pub(crate) const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// Replicas and sentinels log in as `peer`, so that a server can shut them out and keep its clients.
/// By default a replica would wait 5 s for its data, and leave it in a file for its next start.
const SETTINGS: &str = "--user peer on nopass ~* &* +@all --masteruser peer --masterauth unused \
    --repl-diskless-sync-delay 0 --repl-diskless-load swapdb";

/// The arguments of a server that replicates, followed by `extra`.
pub(crate) fn arguments<'a>(extra: &[&'a str]) -> Vec<&'a str> {
    SETTINGS.split_whitespace().chain(extra.iter().copied()).collect()
}

pub(crate) async fn refuse_peers(member: &Redis) {
    member.command(&["ACL", "SETUSER", "peer", "-@all"]).await;
    member.command(&["CLIENT", "KILL", "USER", "peer"]).await;
}

pub(crate) async fn admit_peers(member: &Redis) {
    member.command(&["ACL", "SETUSER", "peer", "+@all"]).await;
}

/// The reply, unless the member is dead, paused or refuses.
pub(crate) async fn probe<T: FromRedisValue>(member: &Redis, words: &[&str]) -> Option<T> {
    timeout(PROBE_TIMEOUT, member.try_query(words)).await.ok()?.ok()
}

/// Whether `primary` is one, and each of `replicas` is in step with it.
pub(crate) async fn replicates(primary: &Redis, replicas: &[&Redis]) -> bool {
    let source = state(primary).await;
    let online = source.values().filter(|value| value.contains("state=online")).count();
    if source.get("role").is_none_or(|role| role != "master") || online != replicas.len() {
        return false;
    }
    for replica in replicas {
        let copy = state(replica).await;
        if copy.get("master_port") != Some(&primary.address().port().to_string())
            || copy.get("master_link_status").is_none_or(|status| status != "up")
        {
            return false;
        }
    }
    true
}

async fn state(member: &Redis) -> HashMap<String, String> {
    let info: String = probe(member, &["INFO", "replication"]).await.unwrap_or_default();
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// `H:P,H:P`, for a URL.
pub(crate) fn addresses(members: &[Redis]) -> String {
    Vec::from_iter(members.iter().map(|member| member.address().to_string())).join(",")
}
