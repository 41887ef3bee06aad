//! Slips in a pasted path. Taken literally, each would name a second file with locks of its own.

use std::path::Path;

/// What is wrong with `path`, and the URL to write. A file of that very name is no slip.
pub(super) fn slip(path: &Path) -> Option<String> {
    if path.symlink_metadata().is_ok() {
        return None;
    }
    // The command puts the working directory before a relative path, so a slip can begin midway.
    let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let mut rest = path.to_str()?.strip_prefix(folder.to_str()?)?.trim_start_matches('/');
    let mut causes = Vec::new();
    while let Some((cause, mended)) = mend(rest) {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
        rest = mended;
    }
    if causes.is_empty() {
        return None;
    }
    let meant = folder.join(if rest.is_empty() { "PATH" } else { rest });
    let (causes, url) = (causes.join(" and "), format!("sqlite:{}", meant.display()));
    Some(format!("it has {causes}, which would become part of the file's name; write {url:?}"))
}

/// The outermost slip, and the text without it.
fn mend(text: &str) -> Option<(&'static str, &str)> {
    let is_blank = |c: char| c.is_whitespace() || c.is_control() || "\u{feff}\u{200b}".contains(c);
    let blank =
        if text.ends_with('\r') { "a carriage return at its end" } else { "white space around it" };
    let is_options = |after: &str| after.contains('=') || ["immutable", "nolock"].contains(&after);
    let options = text.split_once('?').filter(|(_, after)| is_options(after));
    let as_uri = text.strip_prefix("file:").map(|path| path.strip_prefix("//").unwrap_or(path));
    let mends = [
        (blank, text.trim_matches(is_blank)),
        ("quotes around it", text.trim_matches(['"', '\'', '`', '“', '”', '‘', '’'])),
        ("a comment after it", text.split_once(" # ").map_or(text, |(path, _)| path)),
        ("options after a ?", options.map_or(text, |(path, _)| path)),
        ("file: before it", as_uri.unwrap_or(text)),
    ];
    mends.into_iter().find(|(_, mended)| *mended != text)
}
