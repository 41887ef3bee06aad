//! Names, fences and ranges, in the form that the store's scripts and commands take.

use leasehold::adapter::{KeyRange, View};
use leasehold::{Fence, Name};

use crate::slots::{slot_of, tag};

/// The slot that Redis would give the name itself, so that a user's key can join it as `{NAME}…`.
pub(super) fn slot_of_name(name: &Name) -> u16 {
    slot_of(name.base().as_bytes())
}

pub(super) fn key_in_slot(view: View<'_>, kind: &str, ending: &str) -> String {
    [&view.namespace().key_prefix(), kind, tag(slot_of_name(view.name())), ending].concat()
}

pub(super) fn fence_arguments(view: View<'_>) -> (&'static str, u64, String) {
    let arguments =
        |fence: &Fence| (fence.mode().letter(), fence.token().get(), fence.owner().to_string());
    view.fence().map(arguments).unwrap_or_default()
}

/// The bounds for ZRANGEBYLEX.
pub(super) fn lex_bounds(range: &KeyRange) -> (String, String) {
    (
        format!("[{}", range.start),
        range.end.as_ref().map_or("+".to_owned(), |end| format!("({end}")),
    )
}
