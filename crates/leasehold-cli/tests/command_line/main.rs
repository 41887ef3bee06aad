//! The `leasehold` command as scripts and people use it, on SQLite files.

#![cfg(test)]

mod bad_input;
mod completions;
mod data;
#[cfg(target_os = "linux")]
mod descendants;
mod jobs;
mod json;
mod looking;
mod messages;
mod moving;
mod on_call;
mod process_group;
mod retries;
mod revoke;
mod run;
mod sandbox;
mod settings;
mod sharing;
mod status;
mod stderr;
mod steps;
mod takeover;
mod tasks;
mod terminal;
#[cfg(target_os = "linux")]
mod unstoppable;
mod url_files;
mod worker;
