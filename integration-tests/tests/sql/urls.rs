//! URLs as libpq, other drivers and hosting services write them.

use integration_tests::{Port, Postgres, Proxy, SOON, fails_with, fence, writer};
use leasehold::{ErrorKind, Mode, Store};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::bank;
use super::links::commits;

/// Uses both the store's own connections and its pool.
async fn assert_works(url: &str, name: &str, condition: &str) {
    let store = Pg::connect(url).await.unwrap_or_else(|error| panic!("{url}: {error}"));
    let check = format!("DO $$ BEGIN ASSERT {condition}; END $$");
    assert!(commits(&writer(&store, name, 1).await, &check).await, "{url}: {condition}");
}

#[tokio::test]
async fn what_psql_takes_works() {
    let (postgres, database) = (Postgres::shared().await, bank().await);
    let (url, closed) = (database.url(), Port::reserve());
    let (address, port, closed_port) =
        (database.address(), database.address().port(), closed.number());
    let (password, name) = (postgres.password(), database.name());
    let folder = postgres.server().data_dir().to_str().unwrap();
    let encoded = folder.replace('/', "%2F");
    let (account, by_socket) =
        (format!("postgresql://app:{password}@"), "inet_client_addr() IS NULL");
    let urls = [
        (format!("{url}?connect_timeout=10&target_session_attrs=read-write"), "true"),
        (
            format!("{url}?target_session_attrs=primary&channel_binding=prefer&gssencmode=disable"),
            "true",
        ),
        (
            format!(
                "{url}?keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5"
            ),
            "true",
        ),
        (
            format!("{url}?tcp_user_timeout=9000&client_encoding=utf8&sslcompression=0&sslsni=0"),
            "true",
        ),
        (format!("{url}?sslmode=require&sslmode=allow"), "true"),
        (
            format!("{url}?fallback_application_name=shop"),
            "current_setting('application_name') = 'shop'",
        ),
        (format!("{url}?options=-c%20work_mem%3D7MB"), "current_setting('work_mem') = '7MB'"),
        (format!("{account}127.0.0.1:{closed_port},{address}/{name}"), "true"),
        (format!("{account}/{name}?host=127.0.0.1,127.0.0.1&port={closed_port},{port}"), "true"),
        (format!("{account}:{port}/{name}?hostaddr=127.0.0.1"), "true"),
        (
            format!(
                "postgres:///?host=127.0.0.1&port={port}&user=app&password={password}&dbname={name}"
            ),
            "true",
        ),
        (format!("{account}{encoded}:{port}/{name}?sslmode=require"), by_socket),
        (format!("{account}/{name}?host={folder}&port={port}"), by_socket),
    ];
    for (number, (url, condition)) in urls.iter().enumerate() {
        let psql = database.psql().args(["-d", url, "-c", "SELECT"]).output().await.unwrap();
        assert!(psql.status.success(), "{url}: {psql:?}");
        assert_works(url, &number.to_string(), condition).await;
    }
}

#[tokio::test]
async fn what_other_clients_write_works() {
    let url = bank().await.url();
    let with_scheme = |scheme| url.replacen("postgres", scheme, 1);
    let urls = [
        (format!(" {url}\r\n"), "true"),
        (with_scheme("postgresql+psycopg"), "true"),
        (with_scheme("postgresql+asyncpg") + "?ssl=prefer&prepared_statement_cache_size=0", "true"),
        (format!("{url}?schema=public&connection_limit=3&pool_timeout=20&pgbouncer=true"), "true"),
        (format!("{url}?schema=My%20shop"), r#"current_setting('search_path') = '"My shop"'"#),
        (format!("{url}?supa=base-pooler.x&pool=5&encoding=unicode&require_auth=md5"), "true"),
        // The driver's own forms.
        (
            format!("{url}?ssl-mode=DISABLE&statement-cache-capacity=0&&application_name#end"),
            "true",
        ),
        (
            format!("{url}?options=-c+work_mem=7MB&options[jit]=off"),
            "current_setting('work_mem') = '7MB' AND current_setting('jit') = 'off'",
        ),
    ];
    for (number, (url, condition)) in urls.iter().enumerate() {
        assert_works(url, &number.to_string(), condition).await;
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_with_the_url_to_write() {
    const URL: &str = "postgres://app:hunter2@127.0.0.1/shop";
    const TO_WRITE: &str = "write \"postgres://app:***@127.0.0.1/shop\"";
    let refusal = |url: &str| {
        let error = fails_with(ErrorKind::Invalid, Pg::new(url)).to_string();
        assert!(!error.contains("hunter2"), "{error}");
        error
    };
    for option in [
        "gssencmode=require",
        "requirepeer=postgres",
        "require_auth=gss",
        "service=shop",
        "sslcertmode=require",
        "sslcrldir=/lists",
        "sslidentity=me.p12",
        "sslpassword=hunter2",
        "target_session_attrs=standby",
        "colour=red",
    ] {
        let error = refusal(&format!("{URL}?{option}"));
        let (_, cause) = error.split_once("\": ").unwrap();
        assert!(
            cause.contains(option.split('=').next().unwrap()) && cause.contains(TO_WRITE),
            "{error}"
        );
    }
    for (url, words) in [
        (format!("{URL}?sslmode=verify-ca&sslrootcert=system"), "needs sslmode=verify-full"),
        (format!("{URL}?connect_timeout=soon"), "connect_timeout must be a whole number"),
        (format!("{URL}?host=a,b,c&port=1,2"), "one port for each host"),
        (format!("\"{URL}\""), "quote"),
        (format!("jdbc:{URL}"), "JDBC"),
        (
            "host=127.0.0.1 port=6432 password='hunter2 x' dbname = shop user=app sslmode=require"
                .to_owned(),
            "\"postgres://app:***@127.0.0.1:6432/shop?sslmode=require\"",
        ),
        ("dbname=shop host=/run/db".to_owned(), "\"postgres:///shop?host=/run/db\""),
        ("Host=127.0.0.1;Password=a hunter2".to_owned(), "postgres://USER:PASSWORD@HOST"),
    ] {
        let error = refusal(&url);
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn connect_timeout_ends_a_silent_login() {
    let database = Postgres::shared().await.database();
    let proxy = Proxy::start(database.address()).await;
    proxy.freeze();
    let url = format!("{}?connect_timeout=1", database.via(proxy.address()).url());
    let (store, fence) = (Pg::new(&url).unwrap(), fence("job", Mode::Writer, 1));
    let claim = tokio::time::timeout(SOON, store.claim(&fence, SOON * 100));
    fails_with(ErrorKind::Unavailable, claim.await.unwrap());
}
