//! Commands for a person to run next, written so that they can be pasted into a shell.

use std::borrow::Cow;
use std::sync::OnceLock;

use leasehold::{Name, Token};

static OPTIONS: OnceLock<Vec<String>> = OnceLock::new();

/// The global options of this command, which the next one needs too.
pub fn remember_options(options: Vec<String>) {
    let _ = OPTIONS.set(options);
}

/// `words` and `options` are ours. `names` are anyone's text.
fn line(words: &str, names: &[&str], options: &str) -> String {
    let global = OPTIONS.get().into_iter().flatten().map(|option| quote(option));
    let needs_dashes = names.iter().any(|name| name.starts_with('-'));
    let names = Vec::from_iter(names.iter().map(|name| quote(name))).join(" ");
    let rest =
        if needs_dashes { [words, options, "--", &names] } else { [words, &names, options, ""] };
    let all = [Cow::from("leasehold")].into_iter().chain(global).chain(rest.map(Cow::from));
    Vec::from_iter(all.filter(|word| !word.is_empty())).join(" ")
}

/// It fails only for a NUL, which no name or argument holds.
fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

pub fn status(name: &Name) -> String {
    line("status", &[name.base()], "")
}

pub fn revoke(name: &Name, token: Token) -> String {
    line("revoke", &[name.base()], &format!("--token {token} --graceful"))
}

pub fn show(task: &Name) -> String {
    line("task show", &[task.as_str()], "")
}

pub fn retry(task: &Name) -> String {
    line("task retry", &[task.as_str()], "")
}

pub fn wake(task: &Name) -> String {
    line("task wake", &[task.as_str()], "")
}

pub fn send(task: &Name, topic: &str) -> String {
    line("task send", &[task.as_str(), topic, "TEXT"], "")
}

pub fn resolve_applied(task: &Name, step: &str) -> String {
    line("task resolve", &[task.as_str(), step], "--applied --output TEXT")
}

pub fn resolve_not_applied(task: &Name, step: &str) -> String {
    line("task resolve", &[task.as_str(), step], "--not-applied")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_of_data() {
        for (name, words) in [
            ("a b'$(c)", ["task", "resolve", "a b'$(c)", "x;y", "--not-applied"].as_slice()),
            ("-v", &["task", "resolve", "--not-applied", "--", "-v", "x;y"]),
        ] {
            let line = resolve_not_applied(&Name::new(name).unwrap(), "x;y");
            assert_eq!(shlex::split(&line).unwrap()[1..], *words);
        }
    }
}
