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
    /// One for each version. The first has its turn next.
    laps: VecDeque<Lap>,
    versions: &'a [String],
    /// The one task that there has been news of since the last search.
    announced: Option<String>,
    read_ready_at: Instant,
    read_timers_at: Instant,
    timers_from_ms: u64,
    timer_reads: u32,
}

/// A way through the ready entries of one version, which begins anew at their end.
struct Lap {
    rest: Query,
    /// Read already, and next in line.
    ahead: VecDeque<String>,
    has_collided: bool,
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
    pub(super) fn new(tasks: &'a Tasks<S>, prefix: &str, versions: &'a [String]) -> Self {
        let lap = |version: &String| Lap {
            rest: Query::prefix(AgendaEntry::text(AgendaEntry::READY, version, prefix)),
            ahead: VecDeque::new(),
            has_collided: false,
        };
        Self {
            tasks,
            laps: versions.iter().map(lap).collect(),
            versions,
            announced: None,
            read_ready_at: Instant::now(),
            read_timers_at: Instant::now(),
            timers_from_ms: 0,
            timer_reads: 0,
        }
    }

    /// Until the next search is due, unless there is news.
    pub(super) fn pause(&self) -> Duration {
        self.read_ready_at.min(self.read_timers_at).saturating_duration_since(Instant::now())
    }

    pub(super) fn hear(&mut self, sole_name: Option<String>) {
        if sole_name.is_none() || self.announced.is_some() {
            self.read_ready_at = Instant::now();
        }
        self.announced = sole_name;
    }

    /// A run that has just ended may have set a short one.
    pub(super) fn read_timers_soon(&mut self) {
        self.read_timers_at = self.read_timers_at.min(Instant::now() + TIMERS_AT_MOST_EVERY);
    }

    /// Takes up to `most` tasks. If no more are due, the ready entries are read again after `poll`.
    pub(super) async fn search(&mut self, most: usize, poll: Duration) -> Result<Catch> {
        let (mut catch, mut timer_at) = (Catch::default(), None);
        if self.read_timers_at <= Instant::now() {
            self.read_timers_at = Instant::now() + TIMERS_EVERY;
            timer_at = self.promote_timers().await?;
        }
        let announced = self.announced.take();
        // After a failure, the next search reads them.
        let mut read_ready_at = std::mem::replace(&mut self.read_ready_at, Instant::now());
        if read_ready_at <= Instant::now() {
            catch = self.take_listed(most).await?;
            read_ready_at = Instant::now() + if catch.has_more { Duration::ZERO } else { poll };
        } else if let Some(name) = announced {
            // Without a listing, which on etcd gets slower with every task until it is compacted.
            let texts =
                self.versions.iter().map(|it| AgendaEntry::text(AgendaEntry::READY, it, &name));
            catch.taken = take(self.tasks, texts.collect()).await?.0;
        }
        // Another worker may be the one to make that timer's task ready.
        self.read_ready_at = timer_at.map_or(read_ready_at, |at| at.min(read_ready_at));
        Ok(catch)
    }

    async fn take_listed(&mut self, most: usize) -> Result<Catch> {
        let mut catch = Catch::default();
        for turn in 1..=self.laps.len() {
            let Some(lap) = self.laps.front_mut() else { break };
            catch = lap.take(self.tasks, most.min(MAX_MOVES)).await?;
            self.laps.rotate_left(1);
            if catch.has_more || !catch.taken.is_empty() {
                catch.has_more |= turn < self.laps.len();
                break;
            }
        }
        Ok(catch)
    }

    /// Makes the tasks whose timers have run out ready, whichever worker they are for. Gives the time
    /// of the next timer, if that is near.
    async fn promote_timers(&mut self) -> Result<Option<Instant>> {
        self.timer_reads = (self.timer_reads + 1) % READS_PER_FULL_READ;
        self.timers_from_ms *= u64::from(self.timer_reads > 0);
        let horizon_ms = now_ms() + TIMERS_EVERY.as_millis() as u64;
        let (start, end) =
            (AgendaEntry::timer(self.timers_from_ms), AgendaEntry::timer(horizon_ms));
        let found = list(self.tasks, &KeyRange { start, end: Some(end), limit: MAX_MOVES }).await?;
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
        if !moves.is_empty() {
            self.read_ready_at = Instant::now();
        }
        let pause = match next_ms {
            Some(at_ms) => Duration::from_millis(at_ms - now).max(TIMERS_AT_MOST_EVERY),
            None if found.len() < MAX_MOVES => TIMERS_EVERY,
            None if made.contains(&true) => Duration::ZERO,
            None => TIMERS_AT_MOST_EVERY,
        };
        self.read_timers_at = self.read_timers_at.min(Instant::now() + pause);
        Ok(next_ms.map(|_| Instant::now() + pause))
    }
}

impl Lap {
    async fn take<S: Store + Clone>(&mut self, tasks: &Tasks<S>, most: usize) -> Result<Catch> {
        let has_read_all = self.ahead.is_empty() && self.read_ahead(tasks, most).await?;
        let chosen = Vec::from_iter(self.ahead.drain(..most.min(self.ahead.len())));
        let (has_more, last) = (!has_read_all || !self.ahead.is_empty(), chosen.last().cloned());
        let (taken, has_lost) = take(tasks, chosen).await?;
        self.has_collided = has_lost && has_more;
        if self.has_collided {
            self.rest.cursor = last;
            self.ahead.clear();
        }
        Ok(Catch { taken, has_more: has_more || has_lost })
    }

    /// Tells whether `ahead` then has every entry.
    async fn read_ahead<S: Store + Clone>(
        &mut self,
        tasks: &Tasks<S>,
        most: usize,
    ) -> Result<bool> {
        self.rest.size = if self.has_collided { SPREAD } else { MAX_MOVES };
        let mut found = list(tasks, &self.rest.range()).await?;
        if found.is_empty() && self.rest.cursor.take().is_some() {
            found = list(tasks, &self.rest.range()).await?;
        }
        let places = if self.has_collided { found.len().saturating_sub(most) + 1 } else { 1 };
        let skipped = random::<u64>() as usize % places;
        self.ahead = found.into_iter().skip(skipped).take(MAX_MOVES).collect();
        let is_at_end = self.ahead.len() < MAX_MOVES && skipped + self.ahead.len() < self.rest.size;
        let is_from_start = self.rest.cursor.is_none() && skipped == 0;
        self.rest.cursor = self.ahead.back().filter(|_| !is_at_end).cloned();
        Ok(is_from_start && is_at_end)
    }
}

/// Gives the new entries of those that it got, and tells whether any was gone.
async fn take<S: Store + Clone>(
    tasks: &Tasks<S>,
    ready: Vec<String>,
) -> Result<(Vec<AgendaEntry>, bool)> {
    let entries = Vec::from_iter(ready.iter().filter_map(|text| AgendaEntry::parse(text)));
    let when = AgendaEntry::own_timer(watch_ms(tasks.locks.client().ttl));
    let moves = entries.iter().map(|it| Move::new(Some(it.at(&it.when)), Some(it.at(&when))));
    let made = tasks.reschedule(&Vec::from_iter(moves)).await?;
    let won = entries.into_iter().zip(&made).filter(|(_, is_made)| **is_made);
    let taken = won.map(|(entry, _)| AgendaEntry { when: when.clone(), ..entry }).collect();
    Ok((taken, made.contains(&false)))
}

async fn list<S: Store>(tasks: &Tasks<S>, range: &KeyRange) -> Result<Vec<String>> {
    let Tasks { locks, store, .. } = tasks;
    retry_read(locks.timeout(), |timeout| store.agenda(locks.namespace(), range, timeout)).await
}
