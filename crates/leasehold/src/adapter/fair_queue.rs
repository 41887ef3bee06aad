//! A queue in which a crowd with one subject does not hold up the others.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

/// Subjects take turns, and the items of one subject keep their order.
pub(super) struct FairQueue<T> {
    /// The first item of each subject, and every item that has none.
    firsts: VecDeque<(Option<u64>, T)>,
    /// The other items of each subject in `firsts`.
    behind: HashMap<u64, VecDeque<T>>,
    len: usize,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { firsts: VecDeque::new(), behind: HashMap::new(), len: 0 }
    }
}

impl<T> FairQueue<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, subject: Option<u64>, item: T) {
        self.len += 1;
        match subject.map(|subject| self.behind.entry(subject)) {
            Some(Entry::Occupied(mut behind)) => return behind.get_mut().push_back(item),
            Some(Entry::Vacant(behind)) => _ = behind.insert(VecDeque::new()),
            None => {}
        }
        self.firsts.push_back((subject, item));
    }

    /// Offers items until `taker` has taken `room` of them, or has handed as many back. One that is
    /// handed back keeps its place, and those behind it are not offered.
    pub(super) fn offer(&mut self, room: usize, mut taker: impl FnMut(T) -> Offered<T>) {
        let (mut taken, mut passed_over) = (0, Vec::new());
        while taken < room
            && passed_over.len() < room
            && let Some((subject, item)) = self.firsts.pop_front()
        {
            match taker(item) {
                Offered::HandedBack(item) => {
                    passed_over.push((subject, item));
                    continue;
                }
                Offered::Taken => taken += 1,
                Offered::Discarded => {}
            }
            self.len -= 1;
            if let Some(Entry::Occupied(mut behind)) = subject.map(|it| self.behind.entry(it)) {
                match behind.get_mut().pop_front() {
                    Some(next) => self.firsts.push_back((subject, next)),
                    None => drop(behind.remove()),
                }
            }
        }
        passed_over.into_iter().rev().for_each(|first| self.firsts.push_front(first));
    }

    pub(super) fn into_items(self) -> impl Iterator<Item = T> {
        self.firsts.into_iter().map(|(_, item)| item).chain(self.behind.into_values().flatten())
    }
}

pub(super) enum Offered<T> {
    Taken,
    /// It takes up no room.
    Discarded,
    HandedBack(T),
}
