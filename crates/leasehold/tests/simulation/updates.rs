//! Clients append their updates to one list by reading it and writing it back.

use std::sync::Arc;

use futures_util::future::join_all;
use leasehold::{
    Batch, Error, ErrorKind, Fence, Fenced, Guard, Locks, Mode, Name, Namespace, Owner, Result,
    Store, Token, Unfenced,
};
use tokio::time::sleep;

use crate::link::{Link, RemoteStore};
use crate::world::{TIMEOUT, World};

const LOCK: &str = "ledger";
const KEY: &str = "updates";
const CLIENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claims {
    Made,
    /// The control: holders take the lock, but all present one fence, so the store refuses nobody.
    Skipped,
}

/// An update, and what its client was told.
pub struct Outcome(String, Result<(), ErrorKind>);

/// The update that `batch` appends.
pub fn added_by(batch: &Batch) -> Option<String> {
    let list = batch.changes().find(|(key, _)| *key == KEY)?.1?;
    str::from_utf8(list).unwrap().lines().next_back().map(str::to_owned)
}

pub async fn run(world: &Arc<World>, claims: Claims) -> Vec<Outcome> {
    let common = (claims == Claims::Skipped).then(|| {
        let (name, token) = (Name::new(LOCK).unwrap(), Token::new(1).unwrap());
        Fence::new(Namespace::default(), name, Mode::Writer, token, Owner::random())
    });
    if let Some(fence) = &common {
        world.store.claim(fence, TIMEOUT).await.unwrap();
    }
    let clients = (0..CLIENTS).map(|client| contend(Link::new(world, client), common.as_ref()));
    join_all(clients).await.into_iter().flatten().collect()
}

/// Goes on until a hold that began after the storm has succeeded.
async fn contend(link: Link, common: Option<&Fence>) -> Vec<Outcome> {
    let (locks, mut outcomes) = (link.locks(), Vec::new());
    loop {
        let is_last = !link.world.is_stormy();
        let hold = async {
            if common.is_none() && link.world.chance(40) {
                return append_in_one_call(&link, &locks, &mut outcomes).await;
            }
            let (guard, data) = open(&link, locks.lock(LOCK), common).await?;
            for _ in 0..link.world.roll(1..5) {
                append(&link, &data, &mut outcomes).await?;
            }
            // The others are released by their drop.
            if link.world.chance(70) { guard.release().await } else { Ok(()) }
        };
        if hold.await.is_ok() && is_last {
            return outcomes;
        }
        sleep(link.world.millis(1..300)).await;
    }
}

async fn open(
    link: &Link,
    lock: leasehold::Acquire,
    common: Option<&Fence>,
) -> Result<(Guard, Fenced<RemoteStore>)> {
    let attach = |fence: &Fence| Fenced::attach(link.store(), fence.clone()).with_timeout(TIMEOUT);
    if let Some(fence) = common {
        return Ok((lock.await?, attach(fence)));
    }
    let data = lock.claim(&link.store()).await?;
    let guard = data.guard().unwrap().clone();
    // An attached handle skips the local lease check, as does a holder that stalls just after it.
    Ok((guard, if link.world.chance(60) { attach(data.fence()) } else { data }))
}

async fn append(
    link: &Link,
    data: &Fenced<RemoteStore>,
    outcomes: &mut Vec<Outcome>,
) -> Result<()> {
    let mut list = data.get(KEY).await?.unwrap_or_default();
    link.work().await;
    let update = format!("{}.{}", link.client, outcomes.len());
    list.extend(format!("{update}\n").bytes());
    let written = data.put(KEY, list).await.map(drop);
    let told = written.as_ref().copied().map_err(Error::kind);
    link.world.note(&format!("update {told:?}"), &update);
    outcomes.push(Outcome(update, told));
    // The handle stays in use after a doubtful write, whose copies may yet land.
    if matches!(told, Err(ErrorKind::Indeterminate | ErrorKind::Unavailable)) {
        Ok(())
    } else {
        written
    }
}

/// Several in a row, so that one meets the release of the one before.
async fn append_in_one_call(link: &Link, locks: &Locks, outcomes: &mut Vec<Outcome>) -> Result<()> {
    for _ in 0..link.world.roll(1..4) {
        let update = format!("{}.{}", link.client, outcomes.len());
        let append = async |list: Option<Vec<u8>>| {
            link.work().await;
            Ok::<_, Error>([list.unwrap_or_default(), format!("{update}\n").into()].concat())
        };
        let written = locks.lock(LOCK).update(&link.store(), KEY, append).await.map(drop);
        let told = written.as_ref().copied().map_err(Error::kind);
        link.world.note(&format!("one call {told:?}"), &update);
        outcomes.push(Outcome(update, told));
        written?;
    }
    Ok(())
}

/// Compares what clients were told with what the store did, once every request has landed.
pub async fn audit(world: &World, outcomes: &[Outcome]) {
    let data = Unfenced::new(world.store.clone(), Namespace::default(), Name::new(LOCK).unwrap());
    let list = String::from_utf8(data.get(KEY).await.unwrap().unwrap()).unwrap();
    let applied = world.record.lock().applied.clone();
    for Outcome(update, told) in outcomes {
        let times = applied.iter().filter(|applied| *applied == update).count();
        let allowed = match told {
            Ok(()) => 1..=1,
            Err(ErrorKind::Indeterminate) => 0..=1,
            Err(_) => 0..=0,
        };
        world.require(
            allowed.contains(&times),
            format_args!("{update} gave {told:?} and was applied {times} times"),
        );
        world.require(
            told.is_err() || list.lines().any(|kept| kept == update),
            format_args!("lost update {update}"),
        );
    }
}
