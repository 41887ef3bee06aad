//! Which stored layouts an adapter may use.

use leasehold::ErrorKind::Incompatible;
use leasehold::adapter::Layout;

use crate::rig::fails_with;

const OURS: Layout = Layout::new(2, 1);

#[test]
fn older_layouts_and_compatible_newer_ones_are_accepted() {
    assert_eq!(OURS.to_string(), "2 1");
    for stored in ["1 1", "2 1", "3 2", "3 2 a field from the future"] {
        OURS.accept(stored, "the file").unwrap();
    }
}

#[test]
fn a_layout_that_needs_a_newer_program_says_so() {
    let message = fails_with(Incompatible, OURS.accept("4 3", "the file")).to_string();
    assert!(message.contains("the file has layout 4") && message.contains("upgrade"), "{message}");
}

#[test]
fn an_unreadable_layout_is_shown() {
    for stored in ["", "2", "two one", "-1 1", "1 99999999999", "\u{1b}"] {
        let message = fails_with(Incompatible, OURS.accept(stored, "the file")).to_string();
        assert!(message.contains(&format!("{stored:?} in the file")), "{message}");
    }
}
