//! Which acknowledged updates the final values build on.

use std::collections::{BTreeSet, HashMap};

use integration_tests::SOON;
use leasehold::{Fence, Fenced, Mode, Name, Namespace, Owner, Token};

use crate::event::{Content, Event, Fate, Holder, now};
use crate::worker::{AnyStore, KEY, content};

/// Above every token of a run.
const LAST_TOKEN: u64 = 1 << 52;

/// Shuts out all writes that are still on their way, and adds each name's final value to `events`.
pub async fn close(events: &mut Vec<Event>, store: &AnyStore) {
    let names = BTreeSet::from_iter(events.iter().filter_map(|event| match event {
        Event::Claimed { holder, .. } => Some(holder.name.clone()),
        _ => None,
    }));
    for name in names {
        let (lock, token) = (Name::from_stored(&name), Token::new(LAST_TOKEN));
        let (lock, token) = (lock.expect("read a name"), token.expect("make a token"));
        let fence = Fence::new(Namespace::default(), lock, Mode::Writer, token, Owner::random());
        let holder = Holder { name, token: LAST_TOKEN, is_reader: false, began: now() };
        let data = Fenced::attach(store.clone(), fence).with_timeout(SOON).claim().await;
        events.push(Event::Claimed { holder: holder.clone(), at: now() });
        let (since, found) = (now(), data.expect("claim at the end").get(KEY).await);
        let found = content(found.expect("read at the end"));
        events.push(Event::Read { holder, found, since, at: now() });
    }
}

pub fn count(events: &[Event], wanted: Fate) -> usize {
    events.iter().filter(|it| matches!(it, Event::Wrote { fate, .. } if *fate == wanted)).count()
}

/// Each update notes the one that it has read. Following those back from the final values gives the
/// updates that have survived.
pub fn lost(events: &[Event]) -> usize {
    let mut unvisited: HashMap<u64, Content> = HashMap::new();
    for event in events {
        match *event {
            Event::Writing { id, builds_on, .. } => _ = unvisited.insert(id, builds_on),
            Event::Read { ref holder, mut found, .. } if holder.token == LAST_TOKEN => {
                while let Some(id) = found {
                    found = unvisited.remove(&id).flatten();
                }
            }
            _ => {}
        }
    }
    let is_lost = |event: &&Event| matches!(event, Event::Wrote { id, fate: Fate::Acknowledged, .. } if unvisited.contains_key(id));
    events.iter().filter(is_lost).count()
}
