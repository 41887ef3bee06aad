//! Inspecting the primaries' settings, and removing a scratch namespace.

mod info;
mod settings;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use leasehold::adapter::{Finding, Verdict};
use leasehold::{Error, Namespace, Query, Result};
use redis::Value;

use crate::connection::{ConnectionKind, Node, Router, Verification, parse};

/// What `INFO` and `CONFIG GET` tell of a server, by name.
type Fields<'a> = HashMap<&'a str, &'a str>;

/// What a server is used for. What costs a backend a lease costs a store its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Backend,
    Store,
}

pub(crate) async fn erase(router: &Router, namespace: &Namespace, timeout: Duration) -> Result<()> {
    let pattern = Router::literal(&namespace.key_prefix()) + "*";
    let mut query = Query::all().size(1000);
    loop {
        let (keys, cursor) = router.scan(&pattern, &query, timeout).await?;
        let unlink = async |key: &String| {
            parse::<u64>(router.command(key, redis::cmd("UNLINK").arg(key), timeout).await?)
        };
        try_join_all(keys.iter().map(unlink)).await?;
        let Some(cursor) = cursor else { return Ok(()) };
        query = query.after(cursor);
    }
}

pub(crate) async fn inspect(router: &Router, role: Role, timeout: Duration) -> Vec<Finding> {
    let mut findings = match router.primaries(timeout).await {
        Ok(primaries) => {
            let each = primaries.iter().map(|it| inspect_primary(router, it, role, timeout));
            join_all(each).await.concat()
        }
        Err(error) => unchecked(&info::CHECKS, &error),
    };
    findings.extend(router.verification().map(judge_verification));
    findings
}

async fn inspect_primary(
    router: &Router,
    primary: &Arc<Node>,
    role: Role,
    timeout: Duration,
) -> Vec<Finding> {
    let mut ask = redis::pipe();
    ask.cmd("INFO");
    for name in settings::NAMES {
        ask.cmd("CONFIG").arg("GET").arg(name);
    }
    let mut findings = match router.send_to(primary, ConnectionKind::Commands, &ask, timeout).await
    {
        Ok(replies) => judge(replies, role, router.required_replicas()),
        Err(error) => unchecked(&info::CHECKS, &error),
    };
    for finding in &mut findings {
        finding.detail = format!("{}: {}", primary.address, finding.detail);
    }
    findings
}

fn judge(replies: Vec<Value>, role: Role, required_replicas: u16) -> Vec<Finding> {
    let mut replies = replies.into_iter();
    let info = parse::<String>(replies.next().unwrap_or_default());
    let lines = info.as_deref().unwrap_or_default().lines();
    let mut fields: Fields = lines.filter_map(|line| line.split_once(':')).collect();
    let mut findings = match &info {
        Ok(_) => info::judge(&fields, role, required_replicas).into(),
        Err(error) => unchecked(&info::CHECKS, error),
    };
    // Hosted servers often have INFO, but no CONFIG.
    match replies.map(parse).collect::<Result<Vec<HashMap<String, String>>>>() {
        Ok(values) => {
            fields.extend(values.iter().flatten().map(|(name, value)| (&**name, &**value)));
            findings.extend(settings::judge(&fields, required_replicas));
        }
        Err(error) => findings.extend(unchecked(&settings::CHECKS, &error)),
    }
    findings
}

fn unchecked(checks: &[&'static str], error: &Error) -> Vec<Finding> {
    checks.iter().map(|check| Finding::not_checked(check, error)).collect()
}

fn judge_verification(verification: Verification) -> Finding {
    let (verdict, detail) = match verification {
        Verification::Full => (Verdict::Passed, "its authority and its name are checked"),
        Verification::AuthorityOnly => (
            Verdict::Warning,
            "any holder of a certificate from the authority can pose as the server: \
             put tls_server_name=NAME in place of ssl_check_hostname",
        ),
        Verification::Off => (
            Verdict::Warning,
            "anyone on the path can pose as the server: put ca=FILE in place of ssl_cert_reqs",
        ),
    };
    Finding::new("certificate", verdict, detail)
}

/// Without it waiters still get their turn, but only by polling.
pub(crate) async fn inspect_wakeups(
    router: &Router,
    namespace: &Namespace,
    timeout: Duration,
) -> Finding {
    let channel = format!("{}wake/inspection", namespace.key_prefix());
    let check = async {
        parse::<u64>(
            router.command("", redis::cmd("PUBLISH").arg(&channel).arg(""), timeout).await?,
        )?;
        router.subscribe(&channel, timeout).await
    };
    match check.await {
        Ok(_) => Finding::new("wake-ups", Verdict::Passed, "may publish and subscribe"),
        Err(error) => {
            let fix = fix_for_messages(router, namespace, "wake");
            Finding::new(
                "wake-ups",
                Verdict::Warning,
                format!("a handover can take a second ({error}): {fix}"),
            )
        }
    }
}

pub(crate) fn fix_for_messages(router: &Router, namespace: &Namespace, folder: &str) -> String {
    if router.has_cluster_client() {
        return "use a redis+cluster:// URL".to_owned();
    }
    format!("allow PUBLISH and SUBSCRIBE on {}{folder}/*", namespace.key_prefix())
}
