//! URLs that were written for redis-py, Celery or a hosting service.

use std::fs;
use std::path::Path;

use futures_util::future::join_all;
use integration_tests::{
    Certificates, DataDir, NAME, Redis, clean_command, leasehold_command, python_with_redis, unique,
};
use leasehold::ErrorKind;
use leasehold_redis::RedisBackend;

use super::clients::{locks, says, works};
use crate::accounts::tls_redis::{ADMIN_PASSWORD, TlsRedis};

/// Whether redis-py and the command connect, when the system trusts only `system_roots`.
async fn connect(url: &str, system_roots: &Path) -> (bool, bool) {
    let mut python = clean_command(python_with_redis());
    python.args(["-c", "import redis, sys; redis.from_url(sys.argv[1]).ping()", url]);
    let mut ours = leasehold_command();
    ours.args(["--backend", url, "--timeout", "25s", "run", &unique("name"), "--", "true"]);
    let succeeds = async |command: &mut tokio::process::Command| {
        let output = command.env("SSL_CERT_FILE", system_roots).output().await.unwrap();
        println!("{url}: {}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    };
    (succeeds(&mut python).await, succeeds(&mut ours).await)
}

fn identity(certificates: &Certificates) -> String {
    let (cert, key) = (certificates.client_cert(), certificates.client_key());
    format!("ssl_certfile={}&ssl_keyfile={}", cert.display(), key.display())
}

#[tokio::test]
async fn tls_options_admit_and_refuse_as_in_redis_py() {
    let (right, wrong) = (Certificates::naming(&["localhost"]), Certificates::create());
    let (server, folder) = (TlsRedis::standalone(&right).await, DataDir::create());
    let both = [right.client_cert(), right.client_key()].map(|file| fs::read(file).unwrap());
    folder.write("both.pem", both.concat());
    let (me, both) = (identity(&right), folder.path().join("both.pem"));
    let [ca, wrong_ca] = [&right, &wrong].map(|it| format!("ssl_ca_certs={}", it.ca().display()));
    let pem = fs::read_to_string(right.ca()).unwrap();
    let pem = String::from_iter(pem.bytes().map(|byte| format!("%{byte:02X}")));

    for (host, options, system, connects) in [
        ("localhost", format!("{me}&{ca}&ssl_cert_reqs=required"), &wrong, true),
        ("localhost", format!("{me}&{wrong_ca}&ssl_cert_reqs=required"), &wrong, false),
        ("localhost", format!("{me}&{wrong_ca}&ssl_cert_reqs=optional"), &wrong, false),
        ("localhost", format!("{me}&{wrong_ca}"), &right, true),
        ("localhost", format!("{me}&ssl_ca_data={pem}"), &wrong, true),
        ("localhost", format!("{ca}&ssl_certfile={}", both.display()), &wrong, true),
        ("127.0.0.1", format!("{me}&ssl_cert_reqs=none"), &wrong, true),
        ("127.0.0.1", format!("{me}&{ca}&ssl_check_hostname=true"), &wrong, false),
        ("127.0.0.1", format!("{me}&{ca}&ssl_check_hostname=False"), &wrong, true),
        ("127.0.0.1", format!("{me}&{wrong_ca}&ssl_check_hostname=False"), &wrong, false),
    ] {
        let url = format!("rediss://:{ADMIN_PASSWORD}@{host}:{}?{options}", server.tls_port);
        assert_eq!(connect(&url, &system.ca()).await, (connects, connects), "{url}");
    }

    let base = format!("rediss://:{ADMIN_PASSWORD}@localhost:{}?{me}", server.tls_port);
    works(&format!("{base}&{ca}&ssl_cert_reqs=CERT_REQUIRED")).await;
    works(&format!("{base}&ssl_cert_reqs=CERT_NONE")).await;
    works(&format!("{base}&ssl_ca_path={}", right.ca().parent().unwrap().display())).await;
    // As Heroku hands it out.
    says(locks(&base).lock(NAME).await, ErrorKind::Denied, &["ssl_cert_reqs=none"]);
}

#[tokio::test]
async fn accounts_databases_and_sockets_are_those_of_redis_py() {
    let certificates = Certificates::create();
    let server = TlsRedis::standalone(&certificates).await;
    server.plain.command(&["ACL", "SETUSER", "app", "on", ">a/b+c=", "~*", "&*", "+@all"]).await;
    let (address, socket) = (server.plain.address(), server.plain.server().data_dir());
    let socket = socket.join("redis.sock").display().to_string();
    let tuning = "socket_timeout=5&socket_connect_timeout=2.5&socket_keepalive=true&\
                  health_check_interval=30&retry_on_timeout=True&max_connections=10&\
                  decode_responses=True&encoding=utf-8";
    let shared = [
        format!("redis://default:{ADMIN_PASSWORD}@{address}/1?{tuning}"),
        format!("redis://{address}?username=app&password=a%2Fb%2Bc%3D&db=2"),
        format!("redis://:{ADMIN_PASSWORD}@{address}/9?password=overruled&db=3"),
        format!("unix://app:a%2Fb%2Bc%3D@{socket}?db=4"),
        format!("unix://{socket}?db=5&password={ADMIN_PASSWORD}"),
    ];
    let ca = certificates.ca();
    for connected in join_all(shared.iter().map(|url| connect(url, &ca))).await {
        assert_eq!(connected, (true, true));
    }
    // Celery's, the `redis` crate's, and an Azure key as it is pasted.
    works(&format!("redis+socket://:{ADMIN_PASSWORD}@{socket}?virtual_host=6")).await;
    works(&format!("redis+unix://{socket}?db=7&user=app&pass=a%2Fb%2Bc%3D&protocol=resp3")).await;
    works(&format!("redis://app:a/b+c=@{address}/8")).await;
    let in_use: String = server.plain.query(&["INFO", "keyspace"]).await;
    let in_use = in_use.lines().filter_map(|line| line.split_once(':'));
    let expected = Vec::from_iter((1..=8).map(|number| format!("db{number}")));
    assert_eq!(Vec::from_iter(in_use.map(|(database, _)| database)), expected);
}

#[tokio::test]
async fn client_name_shows_in_the_list_of_clients() {
    let (redis, name) = (Redis::shared().await, unique("web"));
    let _open =
        RedisBackend::connect(&format!("{}?client_name={name}", redis.url())).await.unwrap();
    assert!(redis.query::<String>(&["CLIENT", "LIST"]).await.contains(&format!("name={name} ")));
}

#[test]
fn an_option_that_would_be_ignored_is_refused_by_name() {
    for (url, words) in [
        ("rediss://h?ssl_validate_ocsp=true", "honour ssl_validate_ocsp"),
        ("rediss://h?db=1&ssl_ciphers=HIGH", "write \"rediss://h?db=1\""),
        ("rediss://h?ssl_password=secret", "honour ssl_password"),
        ("rediss://h?ssl_min_version=772", "honour ssl_min_version"),
        ("rediss://h?ssl_cert_reqs=requierd", "ssl_cert_reqs must be"),
        ("rediss://h?ssl_check_hostname=flase", "ssl_check_hostname must be"),
        ("rediss://h?ssl_cert_reqs=none&ssl_check_hostname=true", "needs ssl_cert_reqs=required"),
        ("rediss://h?ssl_cert_reqs=none&tls_server_name=db", "needs ssl_cert_reqs=required"),
        ("rediss://h?ssl_cert_req=required", "write \"rediss://h?ssl_cert_reqs=required\""),
        ("rediss://h?ssl_keyfile=app.key", "needs ssl_certfile"),
        ("rediss://h?tls_server_name=db:6379", "without a port"),
        ("redis://h?ssl_cert_reqs=required", "write \"rediss://h?ssl_cert_reqs=required\""),
        ("redis+cluster://h?ssl=True", "write \"rediss+cluster://h?ssl=True\""),
        ("redis://h?socket_timeout=-1", "number of seconds"),
    ] {
        says(RedisBackend::new(url), ErrorKind::Invalid, &[words]);
    }
}
