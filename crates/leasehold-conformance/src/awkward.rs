//! Names and keys that adapters tend to get wrong.

use std::collections::BTreeSet;

/// Text that a server might fold, unescape, match as a pattern or take for syntax.
pub(crate) fn awkward_texts() -> Vec<String> {
    let paths = ["a", "a/", "a/b", "a%2Fb", "a%2fb", "a%252Fb", "/", "..", "a:b", "a0"];
    let patterns = ["%", "a%", "a_", "a*", "a?", "a[b]", "ab", "a\\", "a\\*", "*"];
    let braces = ["{a}", "{a}b", "{}", "{", "}", "}{"];
    let syntax = ["'", "\"", "'); --", "]]", "$1", " ", "a ", "1", "01", "1.0"];
    let unicode = ["A", "é", "e\u{301}", "É", "鍵", "🔒", "a\u{d7ff}", "a\u{e000}", "a\u{10ffff}"];
    let longest = ["x".repeat(1024), "x".repeat(1023) + "y", "/".repeat(1024), "é".repeat(512)];
    let short = [&paths[..], &patterns, &braces, &syntax, &unicode].concat();
    short.into_iter().map(String::from).chain(longest).collect()
}

/// Prefixes of [`awkward_texts`] that a pattern match or a careless range would get wrong.
pub(crate) const AWKWARD_PREFIXES: [&str; 16] = [
    "",
    "a",
    "A",
    "a/",
    "a%",
    "a_",
    "a*",
    "a?",
    "a[",
    "a\\",
    "{",
    "'",
    "é",
    "a\u{d7ff}",
    "a\u{10ffff}",
    "none",
];

pub(crate) fn starting_with(prefix: &str, texts: &[String]) -> BTreeSet<String> {
    texts.iter().filter(|text| text.starts_with(prefix)).cloned().collect()
}
