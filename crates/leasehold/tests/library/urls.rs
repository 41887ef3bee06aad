//! URLs as people paste them give the clean result, or the cause and the URL to write.

use leasehold::ErrorKind;
use leasehold::adapter::{ServerUrl, pasted_url, redact};

#[test]
fn white_space_around_a_url_is_ignored() {
    for text in ["redis://h/1\r", " redis://h/1\r\n", "\u{feff}\tredis://h/1\u{a0}\u{200b}"] {
        assert_eq!(pasted_url(text).unwrap(), "redis://h/1");
        assert_eq!(ServerUrl::parse(text).unwrap().path, "/1");
    }
}

#[test]
fn what_only_looks_like_a_slip_is_left_to_the_adapter() {
    for url in [
        "sqlite:z.db\r",
        "sqlite:2379",
        "sqlite:a=b://c",
        "memory:",
        "redis://u:a b=c'@h:6379",
        "postgres://h/db?options=-c%20a=b",
        "host=h password=a:1",
        "postgres://h/db?options=-c password_encryption=md5&application_name=a;env=b?",
        "postgres://u:a;ssl=b@h/db?password=a?b=c",
        "redis://h?client_name=a%3Fb=c",
    ] {
        assert_eq!(pasted_url(url).unwrap(), url);
    }
}

#[test]
fn a_slip_is_named_with_the_url_to_write() {
    for (text, cause, to_write) in [
        ("\"redis://u:hunter2@h:1/2\"\r", "in quotes", "redis://u:***@h:1/2"),
        ("'sqlite:a.db'", "in quotes", "sqlite:a.db"),
        ("“etcd://h”", "in quotes", "etcd://h"),
        ("\"h:6379\"", "in quotes, and it lacks a scheme", "redis://h:6379"),
        ("DATABASE_URL=\"postgres://u:hunter2@h/d\"", "other text", "postgres://u:***@h/d"),
        ("psql 'postgresql://u:hunter2@h/d?a=b'", "other text", "postgresql://u:***@h/d?a=b"),
        ("PGPASSWORD=hunter2 psql postgres://h/d", "other text", "postgres://h/d"),
        ("redis-cli -a hunter2 --tls -u redis://h:1", "other text", "rediss://h:1"),
        ("jdbc:postgresql://h/d?ssl=true", "JDBC", "postgresql://h/d?sslmode=verify-full"),
        ("jdbc:postgresql://h/d?password=hunter2", "JDBC", "postgresql://h/d?password=***"),
        ("jdbc:sqlite:a.db", "JDBC", "sqlite:a.db"),
        ("http://a:2379,http://b:2379", "not HTTP", "etcd://a:2379,b:2379"),
        ("HTTPS://a:1234", "not HTTP", "etcds://a:1234"),
        ("http://h:6379", "not HTTP", "redis://h:6379"),
        ("http://u:hunter2@a:1,http://u:hunter2@b:2", "not HTTP", "etcd://u:***@a:1,b:2"),
        ("redis://h?timeout=3?replicas=1?db=2", "follow ?", "redis://h?timeout=3&replicas=1&db=2"),
        ("redis://h/0&replicas=1?db=2", "follow ?", "redis://h/0?replicas=1&db=2"),
        ("postgres://h?supa=x;sslmode=require", "follow ?", "postgres://h?supa=x&sslmode=require"),
        ("postgres://h/d&password=hunter2", "follow ?", "postgres://h/d?password=***"),
        ("postgres://h/d password=hunter2", "follow ?", "postgres://h/d?password=***"),
        ("etcds://h?ca=c.pem?password=hunter2", "follow ?", "etcds://h?ca=c.pem&password=***"),
        (
            "jdbc:postgres://h/d;user=u;Password=hunter2",
            "JDBC",
            "postgres://h/d?user=u&Password=***",
        ),
        ("'redis://h?password=hunter2&replicas=1'", "in quotes", "redis://h?password=***&…"),
        ("redis:6379", "lacks a scheme", "redis://redis:6379"),
        ("a:2379,b:2379", "lacks a scheme", "etcd://a:2379,b:2379"),
        ("u:hunter2@[::1]:5432/d", "lacks a scheme", "postgres://u:***@[::1]:5432/d"),
        ("h:1234", "lacks a scheme", "SCHEME://h:1234"),
        ("h:1,ssl=True,password=hunter2", "lacks a scheme", "rediss://:***@h:1"),
        ("h:6380,password=hunter2,ssl=True", "lacks a scheme", "rediss://:***@h:6380"),
    ] {
        let error = ServerUrl::parse(text).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(message.contains(cause), "{message}");
        assert!(message.ends_with(&format!("; write \"{to_write}\"")), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_unknown_option_is_named_with_the_url_to_write() {
    let long_host = format!("{}.example.com", "h".repeat(90));
    for (options, cause, to_write) in [
        ("db=1&replcas=2", "\"replcas\" is unknown", "?db=1&replicas=2"),
        ("Replicas=2", "\"Replicas\" is unknown", "?replicas=2"),
        ("family=6&db=1", "\"family\" is unknown", "?db=1"),
        ("ab=6", "\"ab\" is unknown", ""),
        ("cacert=a.pem", "\"cacert\" is unknown", "?ca=a.pem"),
        ("tls=false", "\"tls\" is unknown", ""),
    ] {
        let mut url = ServerUrl::parse(&format!("redis://:x@{long_host}?{options}")).unwrap();
        url.take("db");
        let message = url.refuse_other_options("db, ca or replicas").unwrap_err().to_string();
        let to_write = format!("{cause}; write \"redis://:***@{long_host}{to_write}\"");
        assert!(message.contains(&to_write), "{message}");
    }
}

#[test]
fn no_advice_drops_a_protection() {
    for (url, ending) in [
        ("redis+cluster://h?tls=true&db=0", "write \"rediss+cluster://h?db=0\""),
        ("etcd://h?sslmode=require", "write \"etcds://h\""),
        ("rediss://h?ssl=True", "write \"rediss://h\""),
        ("rediss://h?verify_peer=1", "is unknown; use db or ca"),
        ("redis://h?db=1&db=2", "is repeated; give it once"),
    ] {
        let mut url = ServerUrl::parse(url).unwrap();
        url.take("db");
        let message = url.refuse_other_options("db or ca").unwrap_err().to_string();
        assert!(message.ends_with(ending), "{message}");
    }
}

#[test]
fn a_password_in_the_wrong_place_is_not_shown() {
    for text in [
        "redis-cli -h h -p 1 -a hunter2",
        "redis://h:1?auth=hunter2",
        "redis://default:hunter2%40h:1",
        "redis://h:1:hunter2",
    ] {
        let refusal = ServerUrl::parse(text).and_then(|url| url.refuse_other_options("db"));
        assert!(!refusal.unwrap_err().to_string().contains("hunter2"), "{text}");
    }
    assert_eq!(redact("etcd://[::1]:1,b:2,[::2]/x:y"), "etcd://[::1]:1,b:2,[::2]/x:y");
}

#[test]
fn the_rest_of_a_password_is_not_shown_as_an_option_or_a_scheme() {
    let mut url = ServerUrl::parse("redis://h?password=a&hunter2=b").unwrap();
    url.take("password");
    let message = url.refuse_other_options("password").unwrap_err().to_string();
    assert!(message.contains("%26") && !message.contains("hunter2"), "{message}");
    assert_eq!(redact("user:hunter2://x@h"), "user:***@h");
    assert_eq!(redact("redis://compass/0?db=1"), "redis://compass/0?db=1");
}

#[test]
fn only_a_caller_that_asks_gets_sockets_as_hosts() {
    let url = "postgres://%2Frun%2Fpg:5433,:5434,[::1]/db";
    let hosts = [("/run/pg", Some(5433)), ("", Some(5434)), ("::1", None)];
    let hosts = hosts.map(|(host, port)| (host.to_owned(), port));
    assert_eq!(ServerUrl::parse_with_sockets(url).unwrap().hosts, hosts);
    assert_eq!(ServerUrl::parse(url).unwrap_err().kind(), ErrorKind::Invalid);
}
