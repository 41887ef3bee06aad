//! Names, fences and ranges, in the form that the store's scripts and commands take.

use leasehold::Name;
use leasehold::adapter::{KeyRange, View};
use redis::{Cmd, RedisWrite};

use crate::slots::{slot_of, tag};

/// The slot that Redis would give the name itself, so that a user's key can join it as `{NAME}…`.
pub(super) fn slot_of_name(name: &Name) -> u16 {
    slot_of(name.base().as_bytes())
}

pub(super) fn key_in_slot(view: View<'_>, kind: &str, ending: &str) -> String {
    [&view.namespace().key_prefix(), kind, tag(slot_of_name(view.name())), ending].concat()
}

/// What `operations.lua` is asked to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Claim = b'c' as isize,
    Put = b'p' as isize,
    Write = b'w' as isize,
    Post = b'o' as isize,
    Get = b'g' as isize,
    Head = b'h' as isize,
    Mark = b'm' as isize,
    State = b's' as isize,
    Time = b't' as isize,
    Keys = b'k' as isize,
    Remove = b'r' as isize,
    Prune = b'x' as isize,
}

impl Action {
    /// The kinds of key that it is given before any index, and how each ends.
    ///
    /// While a slot is being moved, a script that has started can fail midway. A key that is absent, as the
    /// prune floor mostly is, makes Redis turn it away beforehand. So keys are left out only without slots.
    pub(super) fn keys(
        self,
        name: &str,
        has_slots: bool,
    ) -> impl Iterator<Item = (&'static str, &str)> {
        let listing = (has_slots || self != Self::Claim).then_some(("keys/", name));
        let floor = (has_slots || self != Self::Put).then_some(("floor/", ""));
        [Some(("data/", name)), listing, floor].into_iter().flatten()
    }
}

pub(super) fn mode_letter(view: View<'_>) -> u8 {
    view.fence().and_then(|fence| fence.mode().letter().bytes().next()).unwrap_or(b'-')
}

pub(super) fn append_token_and_owner(view: View<'_>, command: &mut Cmd) {
    match view.fence() {
        Some(fence) => command.arg(fence.token().get()).write_arg_fmt(fence.owner()),
        None => command.arg(0).write_arg(b""),
    }
}

/// The bounds for ZRANGEBYLEX.
pub(super) fn lex_bounds(range: &KeyRange) -> (String, String) {
    (
        format!("[{}", range.start),
        range.end.as_ref().map_or("+".to_owned(), |end| format!("({end}")),
    )
}
