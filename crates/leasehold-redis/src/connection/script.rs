//! Lua scripts, sent by hash and loaded when a server lacks them.

use std::time::Duration;

use leasehold::Result;
use redis::{Cmd, FromRedisValue, Pipeline, Value};

use super::{Lane, Router, parse};

pub(crate) struct Script {
    source: String,
    hash: String,
    /// The commands that run it by its hash and by its source.
    verbs: (&'static str, &'static str),
}

impl Script {
    pub(crate) fn new(parts: &[&str]) -> Self {
        let source = parts.join("\n");
        let hash = redis::Script::new(&source).get_hash().to_owned();
        Self { source, hash, verbs: ("EVALSHA", "EVAL") }
    }

    /// Makes the server refuse its writes. Needs Redis 7.
    pub(crate) fn read_only(self) -> Self {
        Self { verbs: ("EVALSHA_RO", "EVAL_RO"), ..self }
    }
}

/// One run of a script.
pub(crate) struct Call<'a, F> {
    pub(crate) script: &'a Script,
    pub(crate) slot: u16,
    pub(crate) lane: Lane,
    /// Appends the number of keys, the keys and the arguments.
    pub(crate) arguments: F,
}

impl<F: Fn(&mut Cmd)> Call<'_, F> {
    fn pipeline(&self, verb: &str, script: &str) -> Pipeline {
        let mut command = Cmd::with_capacity(16, 512);
        (self.arguments)(command.arg(verb).arg(script));
        let mut pipeline = Pipeline::with_capacity(1);
        pipeline.add_command(command);
        pipeline
    }

    pub(crate) async fn run<T: FromRedisValue>(
        self,
        router: &Router,
        limit: Duration,
    ) -> Result<T> {
        let by_hash = self.pipeline(self.script.verbs.0, &self.script.hash);
        let mut replies = router.send(self.slot, self.lane, &by_hash, limit).await?;
        if matches!(replies.first(), Some(Value::ServerError(error)) if error.code() == "NOSCRIPT")
        {
            let in_full = self.pipeline(self.script.verbs.1, &self.script.source);
            replies = Box::pin(router.send(self.slot, self.lane, &in_full, limit)).await?;
        }
        parse(replies.into_iter().next().unwrap_or_default())
    }
}
