//! `leasehold doctor`.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use leasehold::adapter::{Finding, Verdict, retry};
use leasehold::{Error, ErrorKind, Locks, MemoryBackend, Name, Owner, Query, Result, Store};
use serde_json::json;

use crate::settings::Settings;
use crate::{exit, listing, output};

#[derive(Args)]
pub struct Doctor {
    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let (locks, store) = (settings.optional_locks()?, settings.optional_store()?);
        let probe = Name::new(&format!("leasehold-doctor/{}", Owner::random()))?;
        let mut findings = Vec::new();
        if let Some(locks) = locks {
            findings.extend(
                examine_backend(&locks, &probe)
                    .await
                    .into_iter()
                    .map(|finding| ("backend", finding)),
            );
        }
        if let Some(store) = store {
            let leases =
                Locks::builder(MemoryBackend::new()).namespace(settings.namespace.as_str());
            let leases = leases.timeout(settings.timeout).build()?;
            findings.extend(
                examine_store(&leases, &store, &probe)
                    .await
                    .into_iter()
                    .map(|finding| ("store", finding)),
            );
        }
        let rows = findings.iter().map(|(part, finding)| {
            [part, finding.check, word(finding.verdict), &finding.detail].map(String::from)
        });
        let printed = output::print(if self.json {
            let object = |[part, check, result, detail]: [String; 4]| json!({ "part": part, "check": check, "result": result, "detail": detail });
            listing::json(&Vec::from_iter(rows.map(object)))
        } else {
            listing::table(["PART", "CHECK", "RESULT", "DETAIL"], rows)
        });
        let found_fault = findings.iter().any(|(_, finding)| finding.verdict == Verdict::Fault);
        Ok(if found_fault { exit::NEGATIVE } else { printed })
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "ok",
        Verdict::Warning => "warning",
        Verdict::Fault => "fault",
        _ => "not checked",
    }
}

async fn examine_backend(locks: &Locks, probe: &Name) -> Vec<Finding> {
    let look = async { locks.status(probe.as_str()).await.map(drop) };
    let use_fully = async {
        let guard = locks.lock(probe.as_str()).wait(Duration::ZERO).await?;
        // Joins the queue and leaves it, which takes more commands than a free lock does.
        match locks.lock(probe.as_str()).wait(Duration::from_millis(50)).await {
            Err(error) if error.kind() != ErrorKind::Busy => Err(error),
            _ => guard.release().await,
        }
    };
    let findings = examine(look, use_fully, locks.inspect()).await;
    let _ = locks.flush().await;
    findings
}

/// The probe's lease is in memory, so that a store can be checked without a backend.
async fn examine_store(leases: &Locks, store: &Arc<dyn Store>, probe: &Name) -> Vec<Finding> {
    let (namespace, timeout) = (leases.namespace(), leases.timeout());
    let use_fully = async {
        let held = leases.lock(probe.as_str()).claim(store).await?;
        let used = async { held.put("probe", "").await.and(held.keys(&Query::all()).await) }.await;
        used.and(retry(timeout, |timeout| store.prune(held.fence(), timeout)).await)
    };
    examine(
        async { leases.unfenced(probe.as_str(), store)?.get("probe").await.map(drop) },
        use_fully,
        store.inspect(namespace, timeout / 3),
    )
    .await
}

async fn examine(
    look: impl Future<Output = Result<()>>,
    use_fully: impl Future<Output = Result<()>>,
    inspect: impl Future<Output = Vec<Finding>>,
) -> Vec<Finding> {
    let looked = look.await;
    if let Some(error) = looked
        .as_ref()
        .err()
        .filter(|error| !matches!(error.kind(), ErrorKind::Denied | ErrorKind::Incompatible))
    {
        let detail = format!("{error}; check the URL, and that the server is up and has a quorum");
        // The server may still tell the cause, such as a standby that keeps the schema from being made.
        let mut findings = inspect.await;
        findings.retain(|finding| finding.verdict == Verdict::Fault);
        findings.insert(0, Finding::new("reachability", Verdict::Fault, detail));
        return findings;
    }
    let used = async {
        looked.clone()?;
        use_fully.await
    }
    .await;
    let (passed, fault) = (
        |check, detail: &str| Finding::new(check, Verdict::Passed, detail),
        |check, error: &Error| Finding::new(check, Verdict::Fault, error.to_string()),
    );
    let mut findings = vec![passed("reachability", "the server answers")];
    findings.extend(match &used {
        Ok(()) => [
            passed("permissions", "a trial lock went through every step"),
            passed("schema version", "this program can use it"),
        ],
        Err(error) if error.kind() == ErrorKind::Incompatible => {
            [Finding::not_checked("permissions", error), fault("schema version", error)]
        }
        Err(error) if error.kind() == ErrorKind::Denied => {
            [fault("permissions", error), Finding::not_checked("schema version", error)]
        }
        Err(error) => [fault("trial lock", error), Finding::not_checked("permissions", error)],
    });
    findings.extend(inspect.await);
    findings
}
