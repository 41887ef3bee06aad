//! `leasehold status`.

use std::collections::BTreeMap;

use clap::Args;
use leasehold::{Holder, LockStatus, Locks, Query, Result, Token};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::{listing, output};

#[derive(Args)]
pub struct Status {
    /// Show this lock only
    name: Option<String>,

    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let locks = settings.locks()?;
        let taken = match &self.name {
            Some(name) => Vec::from_iter(locks.status(name).await?),
            None => list_by_name(&locks).await?,
        };
        Ok(output::print(if self.json {
            listing::json(&taken.iter().map(to_json).collect())
        } else {
            let header = ["NAME", "TOKEN", "REMAINING", "WAITERS", "HOLDER"];
            listing::table(header, taken.iter().flat_map(to_rows))
        }))
    }
}

/// Pages come in no order, and may repeat a name.
async fn list_by_name(locks: &Locks) -> Result<Vec<LockStatus>> {
    let (mut taken, mut next) = (BTreeMap::new(), Some(Query::all()));
    while let Some(query) = next {
        let page = locks.list(&query).await?;
        taken.extend(page.items.into_iter().map(|lock| (lock.name.clone(), lock)));
        next = page.next;
    }
    Ok(taken.into_values().collect())
}

fn to_json(lock: &LockStatus) -> Value {
    let holders = lock.holders.iter().map(|holder| {
        let remaining_ms = holder.remaining.and_then(|left| u64::try_from(left.as_millis()).ok());
        let token = holder.token.map(Token::get);
        json!({ "token": token, "label": holder.label, "remaining_ms": remaining_ms })
    });
    let (name, holders) = (lock.name.to_string(), Value::from_iter(holders));
    json!({ "name": name, "holders": holders, "waiters": lock.waiters })
}

/// A row per holder, and one for a lock that has only waiters.
fn to_rows(lock: &LockStatus) -> Vec<[String; 5]> {
    let row = |holder: Option<&Holder>| {
        [
            Some(lock.name.to_string()),
            holder.and_then(|holder| Some(holder.token?.to_string())),
            holder.and_then(|holder| Some(format!("{:.1}s", holder.remaining?.as_secs_f64()))),
            Some(lock.waiters.to_string()),
            holder.and_then(|holder| holder.label.clone()),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    match lock.holders.as_slice() {
        [] => vec![row(None)],
        holders => holders.iter().map(Some).map(row).collect(),
    }
}
