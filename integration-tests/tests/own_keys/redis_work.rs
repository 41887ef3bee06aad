//! What commands and scripts see, what they get back, and what is refused.

use integration_tests::{Redis, attached, fails_with, fence, unique, writer};
use leasehold::ErrorKind::{self, Denied, Indeterminate, Invalid, LeaseLost, Unavailable};
use leasehold::{Fenced, Locks, MemoryBackend, Mode, Result};
use leasehold_redis::redis::{Cmd, Value};
use leasehold_redis::{RedisReads, RedisStore, RedisWrites, hash_tag};

const NONE: Option<&str> = None;

struct Setup {
    handle: Fenced<RedisStore>,
    /// In the slot of the handle's name.
    key: String,
}

impl Setup {
    async fn at(url: &str, mode: Mode) -> Self {
        let name = unique("name");
        let store = RedisStore::new(url).unwrap();
        let handle = attached(&store, fence(&name, mode, 1)).claim().await.unwrap();
        Self { handle, key: format!("{{{name}}}key") }
    }

    async fn new() -> Self {
        Self::at(&Redis::shared_cluster().await.url(), Mode::Writer).await
    }

    /// A command for each line, with the key in place of `KEY`.
    fn commands(&self, lines: &[&str]) -> Vec<Cmd> {
        let command = |line: &&str| {
            Cmd::new()
                .arg(Vec::from_iter(line.replace("KEY", &self.key).split_whitespace()))
                .clone()
        };
        lines.iter().map(command).collect()
    }

    async fn run(&self, lines: &[&str]) -> Result<Value> {
        self.handle.run_commands(&self.commands(lines)).await
    }

    async fn script(&self, source: &str) -> Result<Value> {
        self.handle.run_script(source, &self.key, NONE).await
    }

    async fn stored(&self) -> Option<String> {
        self.handle.read_commands::<(_,)>(&self.commands(&["GET KEY"])).await.unwrap().0
    }
}

#[tokio::test]
async fn a_script_sees_its_own_keys_and_arguments_and_none_of_our_locals() {
    let setup = Setup::new().await;
    let script = "return { KEYS, _G.ARGV } -- no newline follows";
    let many = Vec::from_iter(0..10_000);
    let seen: (Vec<String>, Vec<u32>) =
        setup.handle.run_script(script, &setup.key, &many).await.unwrap();
    assert_eq!(seen, (vec![setup.key.clone()], many));
    assert_eq!(setup.script("").await.unwrap(), Value::Nil);
    assert!(
        fails_with(Indeterminate, setup.script("return refusal()").await)
            .to_string()
            .contains("refusal")
    );
    let unbalanced = "redis.call('SET', KEYS[1], 1) end do";
    assert!(
        fails_with(Invalid, setup.script(unbalanced).await).to_string().contains("user_script:1")
    );
    assert_eq!(setup.stored().await, None);
}

#[tokio::test]
async fn a_scripts_replies_and_errors_pass_for_neither_a_refusal_nor_a_redirection() {
    let (setup, address) = (Setup::new().await, Redis::shared_cluster().await.address());
    let lookalike: (String, u64) =
        setup.handle.run_script("return {'fenced', 9}", NONE, NONE).await.unwrap();
    assert_eq!(lookalike, ("fenced".to_owned(), 9));
    let mut runs = 0;
    for text in [&format!("MOVED 1 {address}"), "NOSCRIPT gone", "TRYAGAIN later", "fenced"] {
        for ending in
            ["return redis.error_reply('TEXT')", "error({ err = 'TEXT' })", "error('TEXT')"]
        {
            let script = format!("redis.call('INCR', KEYS[1]) {}", ending.replace("TEXT", text));
            let message = fails_with(Indeterminate, setup.script(&script).await).to_string();
            assert!(message.contains(text) && message.contains("stays"), "{message}");
            runs += 1;
            assert_eq!(setup.stored().await, Some(runs.to_string()), "{script}");
        }
    }
}

#[tokio::test]
async fn commands_reply_in_order_and_stop_at_the_first_failure() {
    let setup = Setup::new().await;
    let commands = setup.commands(&["GET KEY", "SET KEY 1", "INCR KEY", "PING", "ECHO KEYS"]);
    let replies: (Option<u8>, String, u8, String, String) =
        setup.handle.run_commands(&commands).await.unwrap();
    assert_eq!(replies, (None, "OK".into(), 2, "PONG".into(), format!("{}S", setup.key)));

    fails_with(Invalid, setup.run(&["LPUSH KEY a", "INCR KEY"]).await);
    for mistake in ["SETT KEY 1", "SET KEY", "", &format!("DEL{}", " KEY".repeat(7900))] {
        fails_with(Invalid, setup.run(&["INCR KEY", mistake]).await);
    }
    fails_with(Invalid, setup.run(&["INCR KEY"; 1001]).await);
    assert_eq!(setup.stored().await.unwrap(), "2");

    let partial = setup.run(&["INCR KEY", "LPUSH KEY a", "INCR KEY"]).await;
    assert!(fails_with(Indeterminate, partial).to_string().contains("command 2 failed: WRONGTYPE"));
    assert_eq!(setup.stored().await.unwrap(), "3");
    let longest = format!("RPUSH KEY-list{}", " a".repeat(7898));
    assert_eq!(setup.run(&[&longest]).await.unwrap(), Value::Array(vec![Value::Int(7898)]));
}

#[tokio::test]
async fn a_large_integer_is_exact_or_an_error() {
    let (setup, large) = (Setup::new().await, (1_i64 << 53) + 1);
    let lines = [format!("incrby KEY {large}"), format!("HINCRBY KEY-hash field {}", i64::MAX)];
    let commands = setup.commands(&[&lines[0], &lines[1]]);
    assert_eq!(
        setup.handle.run_commands::<(i64, i64)>(&commands).await.unwrap(),
        (large, i64::MAX)
    );
    let bits = setup.run(&[&format!("BITFIELD KEY-bits INCRBY i64 0 {large}")]).await;
    assert!(fails_with(Indeterminate, bits).to_string().contains("2^53"));
}

#[tokio::test]
async fn only_a_cluster_refuses_a_key_in_another_slot_and_it_says_how_to_tag_it() {
    let setup = Setup::new().await;
    let tag = hash_tag(setup.handle.fence().name().as_str());
    let stray = ["{a}stray", "{b}stray"].into_iter().find(|key| hash_tag(key) != tag).unwrap();
    let line = format!("ZUNIONSTORE KEY-union 2 KEY-set {stray}");
    for refused in [
        setup.run(&["SET KEY 1", &line]).await,
        setup.handle.run_script("redis.call('SET', KEYS[1], 1)", &[&setup.key, stray], NONE).await,
    ] {
        let message = fails_with(Invalid, refused).to_string();
        assert!(message.contains(stray) && message.contains(tag), "{message}");
    }
    assert_eq!(setup.stored().await, None);
    setup.run(&[&line.replace(stray, &format!("{tag}{stray}"))]).await.unwrap();
    Setup::at(&Redis::shared().await.url(), Mode::Writer).await.run(&[&line]).await.unwrap();
}

#[tokio::test]
async fn a_reader_cannot_write_and_neither_can_a_read() {
    for redis in [Redis::shared().await, Redis::shared_cluster().await] {
        let setup = Setup::at(&redis.url(), Mode::Reader).await;
        let (reader, script) = (&setup.handle, "redis.call('SET', KEYS[1], 2)");
        redis.command(&["SET", &setup.key, "1"]).await;
        fails_with(Invalid, setup.run(&["SET KEY 2"]).await);
        fails_with(Invalid, setup.script(script).await);
        fails_with(Invalid, reader.read_commands::<()>(&setup.commands(&["DEL KEY"])).await);
        fails_with(Invalid, reader.read_script::<()>(script, &setup.key, NONE).await);
        assert_eq!(setup.stored().await.unwrap(), "1");

        writer(reader.store(), reader.fence().name().as_str(), 2).await.check().await.unwrap();
        fails_with(ErrorKind::Fenced, reader.read_commands::<()>(&[]).await);
    }
}

#[tokio::test]
async fn a_first_command_that_the_server_refuses_has_the_servers_reason() {
    let redis = Redis::start().await;
    let setup = Setup::at(&redis.url(), Mode::Writer).await;
    redis.command(&["ACL", "SETUSER", "default", "-lpush"]).await;
    fails_with(Denied, setup.run(&["LPUSH KEY a"]).await);
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    fails_with(Unavailable, setup.run(&["SET KEY a"]).await);
    assert_eq!(setup.stored().await, None);
}

#[tokio::test]
async fn a_released_handle_runs_nothing() {
    let (redis, key) = (Redis::shared().await, unique("key"));
    let store = RedisStore::new(&redis.url()).unwrap();
    let handle = Locks::new(MemoryBackend::new()).lock(&key).claim(&store).await.unwrap();
    handle.release().await.unwrap();
    fails_with(
        LeaseLost,
        handle.run_script::<()>("redis.call('SET', KEYS[1], 1)", &key, NONE).await,
    );
    fails_with(LeaseLost, handle.read_script::<()>("", NONE, NONE).await);
    assert!(!redis.query::<bool>(&["EXISTS", &key]).await);
}
