//! URLs, passwords and TLS.

use std::error::Error;

use integration_tests::{
    Certificates, DataDir, Kind, Postgres, Proxy, attached, fails_with, fence, run_on, writer,
};
use leasehold::{ErrorKind, Mode};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{bank, store_at};
use super::driver::Sql;
use super::programs::leasehold;

run_on!(a_wrong_password_is_denied_and_never_shown as one_thread: postgres, pgbouncer);

/// All that a program could print of `error`.
fn shown(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(|error| format!("{error} {error:?}")).collect()
}

async fn a_wrong_password_is_denied_and_never_shown(kind: Kind) {
    let postgres = Postgres::shared().await;
    let url = postgres.database().through(kind).await.url().replace(postgres.password(), "hunter2");
    let error = fails_with(ErrorKind::Denied, Pg::connect(&url).await);

    let directory = DataDir::create();
    let mut run = leasehold(&directory, &url);
    let output = run.args(["-vvv", "run", "job", "--", "true"]).output().await.unwrap();
    assert_eq!(output.status.code(), Some(77), "{output:?}");
    let all = format!("{} {:?} {output:?}", shown(&error), Pg::new(&url).unwrap());
    assert!(!all.contains("hunter2"), "{all}");
}

#[tokio::test]
async fn a_scram_password_may_hold_any_character() {
    let postgres = Postgres::shared().await;
    let (database, role) = (bank().await, postgres.create_role().await);
    let set_up = format!(
        "SET password_encryption = 'scram-sha-256'; ALTER ROLE {role} PASSWORD 'a@b/c?d#e%';
         GRANT CREATE ON DATABASE {} TO {role}",
        database.name()
    );
    database.as_superuser().execute(&set_up).await;
    let url = database.as_role(&role).url().replace(postgres.password(), "a%40b%2Fc%3Fd%23e%25");
    let store = Pg::new(&url).unwrap();
    writer(&store, "job", 1).await.check().await.unwrap();
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    for (url, fix) in [
        ("mysql://app:hunter2@127.0.0.1/db", "postgres://"),
        ("postgres://app:hunter2@127.0.0.1/db?sslmod=require", "sslmode"),
        ("postgres://app:hunter2@127.0.0.1/db?sslmode=always", "always"),
        ("postgres://app:hunter2@127.0.0.1:port/db", "port"),
        ("postgres://app:12/hunter2@127.0.0.1/db", "percent-encode"),
        ("postgres://app:12#hunter2@127.0.0.1/db", "percent-encode"),
        ("postgres://app:hunter2@127.0.0.1/db?sslrootcert=no%20such.pem", "no such.pem"),
    ] {
        let error = shown(&fails_with(ErrorKind::Invalid, Pg::new(url)));
        assert!(error.contains(fix) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_store_outlives_its_connections() {
    let database = bank().await;
    let proxy = Proxy::start(Postgres::shared().await.address()).await;
    let holder = writer(&store_at(&database.via(proxy.address())), "account/1", 1).await;
    holder.begin().await.unwrap().commit().await.unwrap();
    proxy.kill_connections();
    holder.put("note", "text").await.unwrap();
    holder.begin().await.unwrap().commit().await.unwrap();
}

#[tokio::test]
async fn tls_verifies_the_server_and_presents_the_client() {
    let (ours, theirs) = (Certificates::create(), Certificates::create());
    let postgres = Postgres::start_with_tls(&ours).await;
    let plain = postgres.database().url();
    let url = |trusted: &Certificates, client: &Certificates| {
        let (ca, cert, key) = (trusted.ca(), client.client_cert(), client.client_key());
        let (ca, cert, key) = (ca.display(), cert.display(), key.display());
        format!("{plain}?sslmode=verify-full&sslrootcert={ca}&sslcert={cert}&sslkey={key}")
    };
    let claim = async |url: &str| {
        attached(&Pg::new(url).unwrap(), fence("job", Mode::Writer, 1)).claim().await
    };

    let mut tx = claim(&url(&ours, &ours)).await.unwrap().begin().await.unwrap();
    let encrypted = "SELECT count(*) FROM pg_stat_ssl WHERE ssl AND pid = pg_backend_pid()";
    assert_eq!(Pg::run(&mut tx, encrypted).await.unwrap(), Some(1));
    tx.commit().await.unwrap();

    let other_host = url(&ours, &ours).replace("@127.0.0.1", "@db.invalid") + "&hostaddr=127.0.0.1";
    let no_identity = format!("{plain}?sslmode=require");
    for refused in [
        url(&theirs, &ours),
        url(&ours, &theirs),
        other_host,
        no_identity,
        plain.clone() + "?sslmode=disable",
    ] {
        fails_with(ErrorKind::Denied, claim(&refused).await);
    }

    // Relative paths still hold after the child's `cd`.
    let (directory, ca) = (DataDir::create(), ours.ca());
    let files = ca.parent().unwrap();
    let relative = url(&ours, &ours).replace(&format!("{}/", files.display()), "");
    let mut run = leasehold(&directory, &relative);
    run.current_dir(files).args(["run", "cd", "--", "sh", "-c", r#"cd / && "$0" put key value"#]);
    let output = run.arg(integration_tests::leasehold_binary()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn a_server_without_tls_is_refused_when_tls_is_required() {
    let url = Postgres::shared().await.database().url() + "?sslmode=require";
    let error = fails_with(ErrorKind::Invalid, Pg::connect(&url).await);
    assert!(error.to_string().contains("TLS"), "{error}");
}

#[tokio::test]
async fn a_database_in_another_encoding_takes_names_beyond_ascii() {
    let database = Postgres::shared().await.create_database_in("SQL_ASCII").await;
    let store = Pg::connect(&database.url()).await.unwrap();
    let locks = leasehold::Locks::new(leasehold::MemoryBackend::new());
    let cafe = locks.lock("café").claim(&store).await.unwrap();
    cafe.begin().await.unwrap().commit().await.unwrap();
}
