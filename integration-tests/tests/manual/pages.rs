//! The pages themselves.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The first block in `language` after the text `after`.
pub fn block(page: &str, after: &str, language: &str) -> String {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let rest = text.split_once(after).expect(after).1;
    let start = rest.split_once(&format!("```{language}\n")).unwrap().1;
    start.split_once("```").unwrap().0.to_owned()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = docs.filter(|path| path.is_file()).chain([root().join("README.md")]);
    files.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    for (path, text) in pages().filter(|(_, text)| text.contains("```rust")) {
        let page = path.strip_prefix(root()).unwrap().to_str().unwrap();
        assert!(include_str!("../../src/manual.rs").contains(page), "{page}");
        assert!(!text.contains("```rust,ignore"), "{page}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = |c: &char| c.is_alphanumeric() || " -".contains(*c);
        heading.chars().filter(kept).collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let target = String::from_utf8_lossy(&fs::read(target).expect(link)).into_owned();
            let mut headings = target.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(heading.is_empty() || headings.any(|it| it == heading), "{path:?}: {link}");
        }
    }
}
