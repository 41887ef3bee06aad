//! Tables and JSON that are safe to show on a terminal, whoever wrote their text.

use std::time::{Duration, SystemTime};

use leasehold::Holder;
use serde::Serialize;

use crate::output::{escape, steers_terminal};

/// A longer cell pushes the rest of its own row aside, not that of every row.
const MAX_COLUMN_WIDTH: usize = 60;

/// Aligned columns under a header.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(|cell| escape(&cell)));
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// One line. A stored [`leasehold::Json`] inside `value` keeps its digits and escapes.
pub fn json(value: &impl Serialize) -> String {
    // Only a map whose keys are not strings could fail, and we print none.
    json_line(&serde_json::to_string(value).unwrap_or_default())
}

/// Valid JSON `text` without the white space between its tokens. JSON itself requires escapes for
/// only some of the characters that steer a terminal, so the others get theirs here.
pub fn json_line(text: &str) -> String {
    let (mut line, mut in_string, mut escaped) = (String::with_capacity(text.len()), false, false);
    for c in text.chars() {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        match c {
            ' ' | '\t' | '\r' | '\n' if !in_string => {}
            _ if steers_terminal(c) => line += &format!("\\u{:04x}", u32::from(c)),
            _ => line.push(c),
        }
    }
    line + "\n"
}

pub fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// As options take it, in whole seconds unless it is under one.
pub fn span(span: Duration) -> String {
    let millis = if span.as_secs() == 0 { span.subsec_millis() } else { 0 };
    let cut = Duration::new(span.as_secs(), millis * 1_000_000);
    humantime::format_duration(cut).to_string().replace(' ', "")
}

/// Such as `web-1:4242 (token 17)`.
pub fn holder(holder: &Holder) -> String {
    match (&holder.label, holder.token) {
        (Some(label), Some(token)) => format!("{label} (token {token})"),
        _ => "a client of another lock library".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\n\u{9b}\u{202e}";

    #[test]
    fn a_table_shows_escapes_in_place_of_control_characters() {
        let shown = table(["A", "B"], [["wide".to_owned(), HOSTILE.to_owned()]].into_iter());
        assert_eq!(shown, "A     B\nwide  a\\u{1b}[2J\\n\\u{9b}\\u{202e}\n");
    }

    #[test]
    fn json_is_plain_ascii_for_them_and_reads_back_exactly() {
        let shown = json(&HOSTILE);
        assert!(shown.trim_end().chars().all(|c| c.is_ascii_graphic()), "{shown:?}");
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), HOSTILE);
    }
}
