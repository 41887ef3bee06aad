//! Lua scripts, sent by hash and loaded when a server lacks them.

use std::time::Duration;

use leasehold::Result;
use redis::{Cmd, FromRedisValue, Pipeline, Value};

use super::errors::parse;
use super::node::ConnectionKind;
use super::replicas::Acknowledgement;
use super::router::Router;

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

    pub(crate) fn may_write(&self) -> bool {
        !self.verbs.0.ends_with("_RO")
    }
}

/// One run of a script.
pub(crate) struct Call<'a, F> {
    pub(crate) script: &'a Script,
    pub(crate) slot: u16,
    pub(crate) via: ConnectionKind,
    /// Appends the number of keys, the keys and the arguments.
    pub(crate) arguments: F,
}

impl<F: Fn(&mut Cmd)> Call<'_, F> {
    fn pipeline(&self, verb: &str, script: &str, then: Option<&Acknowledgement>) -> Pipeline {
        let mut command = Cmd::with_capacity(16, 512);
        (self.arguments)(command.arg(verb).arg(script));
        let mut pipeline = Pipeline::with_capacity(1);
        pipeline.add_command(command);
        if let Some(acknowledgement) = then {
            acknowledgement.append_to(&mut pipeline);
        }
        pipeline
    }

    pub(crate) async fn run<T: FromRedisValue>(
        self,
        router: &Router,
        timeout: Duration,
    ) -> Result<T> {
        self.run_replicated(router, None, timeout).await
    }

    /// Given a namespace's `key_prefix`, also waits for the replicas that the URL requires.
    pub(crate) async fn run_replicated<T: FromRedisValue>(
        self,
        router: &Router,
        key_prefix: Option<&str>,
        timeout: Duration,
    ) -> Result<T> {
        let replicas = router.required_replicas();
        let acknowledgement = key_prefix
            .filter(|_| replicas > 0)
            .map(|prefix| Acknowledgement::new(replicas, prefix, self.slot, self.via, timeout));
        let acknowledgement = acknowledgement.as_ref();
        let via = acknowledgement.map_or(self.via, Acknowledgement::connection_kind);
        let explain = |error| match acknowledgement {
            Some(acknowledgement) => acknowledgement.explain(error),
            None => error,
        };
        let Script { source, hash, verbs } = self.script;

        let by_hash = self.pipeline(verbs.0, hash, acknowledgement);
        let mut replies = router.send(self.slot, via, &by_hash, timeout).await.map_err(explain)?;
        // It holds a copy of the arguments, which may be large.
        drop(by_hash);
        if matches!(replies.first(), Some(Value::ServerError(error)) if error.code() == "NOSCRIPT")
        {
            let in_full = self.pipeline(verbs.1, source, acknowledgement);
            replies =
                Box::pin(router.send(self.slot, via, &in_full, timeout)).await.map_err(explain)?;
        }
        let mut replies = replies.into_iter();
        let answer = parse(replies.next().unwrap_or_default())?;
        if let Some(acknowledgement) = acknowledgement {
            // A primary without its replicas may have been deposed.
            acknowledgement.check(replies).inspect_err(|_| router.doubt_routes())?;
        }
        Ok(answer)
    }
}
