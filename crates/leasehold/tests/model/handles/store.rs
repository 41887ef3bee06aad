//! The store's side: one key, the name's own head and one lane.

/// The name's own head, and a lane that both handles may pick.
pub const LANES: usize = 2;

/// What a caller asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Call {
    Read,
    /// Puts the key if it is absent.
    Create,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Write {
    pub handle: u8,
    pub lane: u8,
    pub follows: u8,
    /// The number of the handle's call, and the call. `None` is an empty write.
    pub change: Option<(u8, Call)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Head {
    pub version: u8,
    /// For each handle, the version that its last write followed, and the number of its call.
    receipts: [Option<(u8, Option<u8>)>; 2],
    /// The highest version whose receipt was dropped.
    forgotten: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Applied,
    NotApplied,
    Forgotten,
}

impl Write {
    fn receipt(self) -> (u8, Option<u8>) {
        (self.follows, self.change.map(|(number, _)| number))
    }
}

impl Head {
    pub fn fate(&self, write: Write) -> Fate {
        if self.receipts[usize::from(write.handle)] == Some(write.receipt()) {
            Fate::Applied
        } else if self.forgotten > write.follows {
            Fate::Forgotten
        } else {
            Fate::NotApplied
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Applied,
    Moved,
    Conflict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Store {
    pub heads: [Head; LANES],
    pub has_key: bool,
    /// A head keeps only the last receipt, as if very many handles wrote.
    pub is_crowded: bool,
}

impl Store {
    pub fn is_current(&self, write: Write) -> bool {
        self.heads[usize::from(write.lane)].version == write.follows
    }

    pub fn write(&mut self, write: Write) -> Written {
        if !self.is_current(write) {
            return Written::Moved;
        }
        match write.change {
            Some((_, Call::Create)) if self.has_key => return Written::Conflict,
            Some((_, call)) => self.has_key = call == Call::Create,
            None => {}
        }
        let (head, handle) = (&mut self.heads[usize::from(write.lane)], usize::from(write.handle));
        if self.is_crowded
            && let Some((followed, _)) = head.receipts[1 - handle].take()
        {
            head.forgotten = followed + 1;
        }
        head.receipts[handle] = Some(write.receipt());
        head.version += 1;
        Written::Applied
    }
}
