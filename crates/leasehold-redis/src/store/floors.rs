//! The prune floors of a whole namespace, which has one for each slot.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::adapter::Floors;
use leasehold::{Name, Namespace, Result};
use redis::Cmd;

use super::arguments::slot_of_name;
use super::requests::Requests;
use crate::connection::{Call, ConnectionKind, Router, Script, parse};
use crate::slots::{SLOTS, tag};

static RAISE: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("../primary.lua"), include_str!("floors.lua")]));

const SLOTS_IN_A_SCRIPT: usize = 256;

fn key_prefix(namespace: &Namespace) -> String {
    namespace.key_prefix() + "floor/"
}

/// The highest of all slots. Each request takes a turn, so that the whole may outlast the timeout.
pub(super) async fn read(
    requests: &Requests,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Floors> {
    requests.check_layout(namespace, false, timeout).await?;
    let (router, turns) = (&requests.router, &requests.queues.shared);
    let read = |key: String| async move {
        let get = redis::cmd("HMGET").arg(&key).arg("token").arg("head").clone();
        parse::<(Option<u64>, Option<u64>)>(
            turns.run(timeout, router.command(&key, &get, timeout)).await?,
        )
    };
    let prefix = key_prefix(namespace);
    let found = try_join_all((0..SLOTS).map(|slot| read([&prefix, tag(slot)].concat()))).await?;
    let (tokens, versions): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let highest = |all: Vec<Option<u64>>| all.into_iter().flatten().max().unwrap_or(0);
    Ok(Floors::new(highest(tokens), highest(versions)))
}

pub(super) async fn raise(
    requests: &Requests,
    namespace: &Namespace,
    names: Option<&[Name]>,
    floors: Floors,
    timeout: Duration,
) -> Result<bool> {
    requests.check_layout(namespace, true, timeout).await?;
    let slots = match names {
        Some(names) => Vec::from_iter(BTreeSet::from_iter(names.iter().map(slot_of_name))),
        None => Vec::from_iter(0..SLOTS),
    };
    let (router, queues) = (&requests.router, &requests.queues);
    let turns = if router.required_replicas() > 0 { &queues.pooled } else { &queues.shared };
    let had_slots = router.has_slots();
    let scripts = slots.chunks(if had_slots { 1 } else { SLOTS_IN_A_SCRIPT });
    let raise = |slots| turns.run(timeout, raise_slots(router, namespace, slots, floors, timeout));
    match try_join_all(scripts.map(raise)).await {
        // The server has refused a script for its slots.
        Err(_) if router.has_slots() != had_slots => Ok(false),
        raised => raised.map(|_| true),
    }
}

async fn raise_slots(
    router: &Router,
    namespace: &Namespace,
    slots: &[u16],
    floors: Floors,
    timeout: Duration,
) -> Result<u8> {
    let prefix = key_prefix(namespace);
    let arguments = |command: &mut Cmd| {
        command.arg(slots.len());
        slots.iter().for_each(|slot| _ = command.arg([&prefix, tag(*slot)].concat()));
        command.arg(floors.token).arg(floors.version);
    };
    let slot = slots.first().copied().unwrap_or(0);
    Call { script: &RAISE, slot, via: ConnectionKind::Commands, arguments }
        .run_replicated(router, Some(&namespace.key_prefix()), timeout)
        .await
}
