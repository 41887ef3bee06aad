//! Takes due tasks from the agenda.
//!
//! To take one is to move its entry to a timer of our own. So no two workers go for the same lock, and
//! the task comes up again if this worker dies.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::contract::agenda::{AgendaEntry, Move};
use crate::contract::store::Store;
use crate::error::Result;
use crate::page::{KeyRange, Query};
use crate::random::random;
use crate::retry::retry_read;
use crate::task::record::{now_ms, watch_ms};
use crate::task::tasks::Tasks;

/// The most moves in one request.
const MAX_MOVES: usize = 64;
/// After losing a task to another worker, this one goes on at a random place among so many.
const SPREAD: usize = 1000;
const TIMERS_EVERY: Duration = Duration::from_secs(1);
const TIMERS_AT_MOST_EVERY: Duration = Duration::from_millis(100);
/// etcd and PostgreSQL step over deleted entries until they are cleaned up, so most reads of timers begin
/// only this far back. One in so many begins at the start, for what a slow clock has filed.
const LOOK_BACK_MS: u64 = 10_000;
const READS_PER_FULL_READ: u32 = 60;

pub(super) struct Finder<'a, S> {
    tasks: &'a Tasks<S>,
    /// For each version, the rest of a lap through its ready entries. The first is read next.
    laps: VecDeque<Query>,
    has_collided: bool,
    pub(super) read_timers_at: Instant,
    timers_from_ms: u64,
    timer_reads: u32,
}

/// What one search has brought.
#[derive(Default)]
pub(super) struct Catch {
    /// Their new entries.
    pub(super) taken: Vec<AgendaEntry>,
    /// Whether more may be due.
    pub(super) has_more: bool,
}

impl<'a, S: Store + Clone> Finder<'a, S> {
    pub(super) fn new(tasks: &'a Tasks<S>, prefix: &str, versions: &[String]) -> Self {
        let lap = |version: &String| {
            Query::prefix(AgendaEntry::text(AgendaEntry::READY, version, prefix))
        };
        let (laps, read_timers_at) = (versions.iter().map(lap).collect(), Instant::now());
        Self { tasks, laps, has_collided: false, read_timers_at, timers_from_ms: 0, timer_reads: 0 }
    }

    /// A run that has just ended may have set a short one.
    pub(super) fn read_timers_soon(&mut self) {
        self.read_timers_at = self.read_timers_at.min(Instant::now() + TIMERS_AT_MOST_EVERY);
    }

    pub(super) async fn search(&mut self, most: usize) -> Result<Catch> {
        let mut catch = Catch::default();
        if self.read_timers_at <= Instant::now() {
            self.read_timers_at = Instant::now() + TIMERS_EVERY;
            self.promote_timers().await?;
        }
        for turn in 1..=self.laps.len() {
            let Some(mut lap) = self.laps.front().cloned() else { break };
            catch = self.take(&mut lap, most.min(MAX_MOVES)).await?;
            self.laps.pop_front();
            self.laps.push_back(lap);
            if catch.has_more || !catch.taken.is_empty() {
                catch.has_more |= turn < self.laps.len();
                break;
            }
        }
        Ok(catch)
    }

    async fn take(&mut self, lap: &mut Query, most: usize) -> Result<Catch> {
        lap.size = if self.has_collided { SPREAD } else { most };
        let mut found = self.list(&lap.range()).await?;
        if found.is_empty() && lap.cursor.take().is_some() {
            found = self.list(&lap.range()).await?;
        }
        let skipped = random::<u64>() as usize % (found.len().saturating_sub(most) + 1);
        let chosen = Vec::from_iter(found.iter().skip(skipped).take(most));
        let is_all = lap.cursor.is_none() && found.len() < lap.size && found.len() <= most;
        lap.cursor = chosen.last().filter(|_| chosen.len() == most).map(|last| (*last).clone());

        let when = AgendaEntry::own_timer(watch_ms(self.tasks.locks.client().ttl));
        let entries =
            Vec::from_iter(chosen.into_iter().filter_map(|text| AgendaEntry::parse(text)));
        let moves = entries.iter().map(|it| Move::new(Some(it.at(&it.when)), Some(it.at(&when))));
        let made = self.tasks.reschedule(&Vec::from_iter(moves)).await?;
        self.has_collided = made.contains(&false);
        let won = entries.into_iter().zip(made).filter(|(_, is_made)| *is_made);
        let taken = won.map(|(entry, _)| AgendaEntry { when: when.clone(), ..entry }).collect();
        Ok(Catch { taken, has_more: !is_all })
    }

    /// Makes the tasks whose timers have run out ready, whichever worker they are for.
    async fn promote_timers(&mut self) -> Result<()> {
        self.timer_reads = (self.timer_reads + 1) % READS_PER_FULL_READ;
        self.timers_from_ms *= u64::from(self.timer_reads > 0);
        let horizon_ms = now_ms() + TIMERS_EVERY.as_millis() as u64;
        let (start, end) =
            (AgendaEntry::timer(self.timers_from_ms), AgendaEntry::timer(horizon_ms));
        let found = self.list(&KeyRange { start, end: Some(end), limit: MAX_MOVES }).await?;
        let (now, mut moves, mut readied) = (now_ms(), Vec::new(), HashSet::new());
        let (mut first_ms, mut next_ms) = (now, None);
        for entry in found.iter().filter_map(|text| AgendaEntry::parse(text)) {
            let at_ms = entry.time_ms().unwrap_or(0);
            if at_ms > now {
                next_ms = Some(at_ms);
                break;
            }
            first_ms = first_ms.min(at_ms);
            let ready = entry.at(AgendaEntry::READY);
            match readied.insert(ready.clone()) {
                true => moves.push(Move::new(Some(entry.at(&entry.when)), Some(ready))),
                // No entry may be in two moves, so a task's second timer waits for the next read.
                false => self.read_timers_soon(),
            }
        }
        self.timers_from_ms = first_ms.saturating_sub(LOOK_BACK_MS);
        let made = self.tasks.reschedule(&moves).await?;
        let pause = match next_ms {
            Some(at_ms) => Duration::from_millis(at_ms - now).max(TIMERS_AT_MOST_EVERY),
            None if found.len() < MAX_MOVES => TIMERS_EVERY,
            None if made.contains(&true) => Duration::ZERO,
            None => TIMERS_AT_MOST_EVERY,
        };
        self.read_timers_at = self.read_timers_at.min(Instant::now() + pause);
        Ok(())
    }

    async fn list(&self, range: &KeyRange) -> Result<Vec<String>> {
        let Tasks { locks, store, .. } = self.tasks;
        retry_read(locks.timeout(), |timeout| store.agenda(locks.namespace(), range, timeout)).await
    }
}
