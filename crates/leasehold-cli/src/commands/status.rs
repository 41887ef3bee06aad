//! `leasehold status`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::Args;
use leasehold::{Holder, LockStatus, Locks, Query, Result, Token};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::{listing, looking, output};

const WAITERS_NAMED: usize = 5;

#[derive(Args)]
pub struct Status {
    /// Show this lock only
    name: Option<String>,

    /// Only names that start with this
    #[arg(long, value_name = "P", conflicts_with = "name")]
    prefix: Option<String>,

    /// Stop after a page of about N locks, 1 to 1000, and tell the next page's cursor on stderr
    #[arg(long, value_name = "N", conflicts_with = "name")]
    page_size: Option<usize>,

    /// Go on where an earlier page ended
    #[arg(long, value_name = "C", requires = "page_size", value_parser = decode_cursor)]
    cursor: Option<String>,

    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let locks = looking::locks(settings).await?;
        let taken = match &self.name {
            Some(name) => Vec::from_iter(locks.status(name).await?),
            None => self.list(&locks).await?,
        };
        Ok(output::print(if self.json {
            listing::json(&Vec::from_iter(taken.iter().map(to_json)))
        } else {
            let header = ["NAME", "TOKEN", "REMAINING", "WAITERS", "HOLDER", "HELD", "WAITING"];
            listing::table(header, taken.iter().flat_map(to_rows))
        }))
    }

    /// By name. Pages come in no order, may repeat a name, and may be empty.
    async fn list(&self, locks: &Locks) -> Result<Vec<LockStatus>> {
        let mut first = Query::prefix(self.prefix.as_deref().unwrap_or_default());
        (first.size, first.cursor) = (self.page_size.unwrap_or(first.size), self.cursor.clone());
        let (mut taken, mut next) = (BTreeMap::new(), Some(first));
        while let Some(query) = next.take_if(|_| self.page_size.is_none() || taken.is_empty()) {
            let page = locks.list(&query).await?;
            taken.extend(page.items.into_iter().map(|lock| (lock.name.clone(), lock)));
            next = page.next;
        }
        if let Some(cursor) = next.and_then(|query| query.cursor) {
            output::say(format_args!(
                "more may follow: --cursor={}",
                URL_SAFE_NO_PAD.encode(cursor)
            ));
        }
        Ok(taken.into_values().collect())
    }
}

/// An adapter's cursor can hold any character, so it is shown encoded.
fn decode_cursor(text: &str) -> Result<String, &'static str> {
    let decoded = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.ok_or("use the cursor that the page before has told")
}

fn to_json(lock: &LockStatus) -> Value {
    let holders = lock.holders.iter().map(|holder| {
        let [remaining_ms, held_ms] =
            [holder.remaining, holder.held].map(|span| u64::try_from(span?.as_millis()).ok());
        let token = holder.token.map(Token::get);
        json!({ "token": token, "label": holder.label, "remaining_ms": remaining_ms, "held_ms": held_ms })
    });
    let (name, holders) = (lock.name.to_string(), Value::from_iter(holders));
    json!({ "name": name, "holders": holders, "waiters": lock.waiters, "waiter_labels": lock.waiter_labels })
}

/// A row per holder, and one for a lock that has only waiters.
fn to_rows(lock: &LockStatus) -> Vec<[String; 7]> {
    let mut named =
        Vec::from_iter(lock.waiter_labels.iter().take(WAITERS_NAMED).map(String::as_str));
    named.extend((1..lock.waiters).contains(&named.len()).then_some("…"));
    let row = |holder: Option<&Holder>| {
        [
            Some(lock.name.to_string()),
            holder.and_then(|holder| Some(holder.token?.to_string())),
            holder.and_then(|holder| Some(format!("{:.1}s", holder.remaining?.as_secs_f64()))),
            Some(lock.waiters.to_string()),
            holder.and_then(|holder| holder.label.clone()),
            holder.and_then(|holder| holder.held.map(listing::span)),
            Some(named.join(", ")).filter(|labels| !labels.is_empty()),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    match lock.holders.as_slice() {
        [] => vec![row(None)],
        holders => holders.iter().map(Some).map(row).collect(),
    }
}
