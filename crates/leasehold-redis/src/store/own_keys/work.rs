//! What the application wants to run: its limits, its keys and its form as arguments.

use std::time::Duration;

use leasehold::adapter::quoted;
use leasehold::{Error, Name, Result};
use redis::{Arg, Cmd, ToRedisArgs, Value};

use crate::connection::{Cause, ConnectionKind, Router, excerpt, parse, reply_text};
use crate::slots::{slot_of, tag};
use crate::store::arguments::slot_of_name;

const MAX_COMMANDS: usize = 1000;
/// Lua's `unpack` fails just short of 8,000, which would be after the commands before it have run.
const MAX_WORDS: usize = 7900;
const MAX_BYTES: usize = 64 << 20;

pub(super) enum Work<'a> {
    /// The words of each.
    Commands(Vec<Vec<&'a [u8]>>),
    Script {
        source: &'a str,
        keys: Vec<Vec<u8>>,
        arguments: Vec<Vec<u8>>,
    },
}

impl<'a> Work<'a> {
    pub(super) fn commands(commands: &'a [Cmd]) -> Result<Self> {
        within(commands.len(), MAX_COMMANDS, "commands")?;
        let commands: Vec<_> = commands.iter().map(words).collect::<Result<_>>()?;
        within(commands.iter().flatten().map(|word| word.len()).sum(), MAX_BYTES, "bytes")?;
        Ok(Self::Commands(commands))
    }

    pub(super) fn script(
        source: &'a str,
        keys: impl ToRedisArgs,
        arguments: impl ToRedisArgs,
    ) -> Result<Self> {
        let (keys, arguments) = (keys.to_redis_args(), arguments.to_redis_args());
        let bytes: usize = keys.iter().chain(&arguments).map(Vec::len).sum();
        within(source.len() + bytes, MAX_BYTES, "bytes")?;
        Ok(Self::Script { source, keys, arguments })
    }

    /// In the form that `run.lua` describes.
    pub(super) fn append_to(&self, call: &mut Cmd) {
        match self {
            Self::Script { source, arguments, .. } => call.arg("script").arg(source).arg(arguments),
            Self::Commands(commands) => commands
                .iter()
                .fold(call.arg("commands"), |call, words| call.arg(words.len()).arg(words)),
        };
    }

    /// Its keys, which in a cluster must lie in the slot of `name`.
    pub(super) async fn keys(
        &self,
        router: &Router,
        name: &Name,
        timeout: Duration,
    ) -> Result<Vec<Vec<u8>>> {
        let slot = slot_of_name(name);
        let keys = match self {
            Self::Script { keys, .. } => keys.clone(),
            Self::Commands(commands) => ask_for_keys(router, slot, commands, timeout).await?,
        };
        match keys.iter().find(|key| router.has_slots() && slot_of(key) != slot) {
            Some(stray) => Err(Error::invalid(format!(
                "the key {} is not in the cluster slot of the lock {}: start it with {}, the hash_tag of that name",
                shown(stray),
                quoted(name.base()),
                tag(slot)
            ))),
            None => Ok(keys),
        }
    }
}

fn words(command: &Cmd) -> Result<Vec<&[u8]>> {
    within(command.args_iter().len(), MAX_WORDS, "words in one command")?;
    let words = command.args_iter().map(|word| match word {
        Arg::Simple(word) => Some(word),
        _ => None,
    });
    words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::invalid("a command is empty or has a cursor: give each word as a plain argument")
    })
}

fn within(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::invalid(format!("{count} {what} are over the limit of {limit}: split them up")))
}

/// Only the server knows where each command has its keys. Asking also finds most misspelt commands
/// before any has run.
async fn ask_for_keys(
    router: &Router,
    slot: u16,
    commands: &[Vec<&[u8]>],
    timeout: Duration,
) -> Result<Vec<Vec<u8>>> {
    // A single word has no keys, and some servers refuse the question.
    let commands: Vec<_> = commands.iter().filter(|words| words.len() > 1).collect();
    let (mut questions, mut keys) = (redis::pipe(), Vec::new());
    if commands.is_empty() {
        return Ok(keys);
    }
    for words in &commands {
        questions.cmd("COMMAND").arg("GETKEYS").arg(words);
    }
    let answers = router.send(slot, ConnectionKind::Commands, &questions, timeout).await?;
    for (words, answer) in commands.iter().zip(answers) {
        match answer {
            Value::ServerError(error) if Cause::of(&error) == Cause::NoKeys => {}
            Value::ServerError(error) if Cause::of(&error) == Cause::BadCommand => {
                let verb = shown(words.first().copied().unwrap_or_default());
                let reason = excerpt(&reply_text(&error));
                return Err(Error::invalid(format!("correct the command {verb}: {reason}")));
            }
            answer => keys.extend(parse::<Vec<Vec<u8>>>(answer)?),
        }
    }
    Ok(keys)
}

fn shown(word: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(word))
}
