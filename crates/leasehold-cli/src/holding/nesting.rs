//! Notices a `run` that would wait for a lock that one of its own ancestors holds.
//!
//! Each `run` adds a line to a variable: token, name and label, between tabs, which none of them
//! can contain. The backend then tells whether that very acquisition holds the lock. So it does not
//! matter how its URL is spelt, and a process that has outlived its ancestor is not refused.

use std::process::Command;

use leasehold::{Error, Guard, Locks, Name, Result, Token};

const HELD: &str = "LEASEHOLD_HELD";

pub(super) fn export(guard: &Guard, label: &str, child: &mut Command) {
    let line = line(guard.token(), guard.name(), label);
    child.env(HELD, format!("{}{line}\n", inherited()));
}

pub(super) async fn refuse_if_held(locks: &Locks, name: &Name) -> Result<()> {
    let inherited = inherited();
    if !inherited.lines().any(|line| line.split('\t').nth(1) == Some(name.as_str())) {
        return Ok(());
    }
    let holders = locks.status(name.as_str()).await?.into_iter().flat_map(|lock| lock.holders);
    let mut holders = holders.filter_map(|holder| Some(line(holder.token?, name, &holder.label?)));
    if holders.any(|holder| inherited.lines().any(|line| line == holder)) {
        return Err(Error::invalid(format!(
            "an enclosing `leasehold run` holds {name:?}, so this one would wait for ever: \
             run the command directly, or use another name"
        )));
    }
    Ok(())
}

fn inherited() -> String {
    std::env::var(HELD).unwrap_or_default()
}

fn line(token: Token, name: &Name, label: &str) -> String {
    format!("{token}\t{}\t{label}", name.base())
}
