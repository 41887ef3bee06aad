//! What a server says of itself. Unlike `ROLE` and `INFO`, `HELLO` is open to every account.

use std::collections::HashMap;

use redis::{Cmd, Value};

use super::errors::parse;

pub(super) fn hello() -> Cmd {
    let mut hello = redis::cmd("HELLO");
    hello.arg(2);
    hello
}

pub(super) struct Hello {
    /// `standalone`, `cluster` or `sentinel`.
    pub(super) mode: String,
    pub(super) is_replica: bool,
    pub(super) connection_id: Option<i64>,
}

impl Hello {
    /// `None` from a server that does not know the command.
    pub(super) fn read(reply: Value) -> Option<Self> {
        let mut fields: HashMap<String, Value> = parse(reply).ok()?;
        let connection_id = fields.remove("id").and_then(|id| parse(id).ok());
        let mut text = |name: &str| parse::<String>(fields.remove(name)?).ok();
        let is_replica = text("role").is_some_and(|role| role == "replica" || role == "slave");
        Some(Self { mode: text("mode")?, is_replica, connection_id })
    }
}
