//! Which servers the TLS options trust, compared with psql.

use std::path::Path;

use integration_tests::{Certificates, DataDir, Postgres, clean_command, fails_with, writer};
use leasehold::ErrorKind;
use leasehold_postgres::PostgresStore as Pg;
use tokio::process::Command;

use super::links::commits;
use super::programs::leasehold;

/// A user's home folder, with the client's certificate where libpq looks for it.
struct Client<'a> {
    postgres: &'a Postgres,
    home: DataDir,
    /// The system's only authority.
    system: &'a Certificates,
}

impl<'a> Client<'a> {
    fn new(postgres: &'a Postgres, own: &Certificates, system: &'a Certificates) -> Self {
        let this = Self { postgres, home: DataDir::create(), system };
        std::fs::create_dir(this.home.path().join(".postgresql")).unwrap();
        this.keep("postgresql.crt", &own.client_cert());
        this.keep("postgresql.key", &own.client_key());
        this
    }

    fn keep(&self, name: &str, file: &Path) {
        self.home.write(format!(".postgresql/{name}"), std::fs::read(file).unwrap());
    }

    /// `settings` are options of the URL, and variables. The error is what was printed.
    async fn run(&self, settings: &str, command: impl Fn(&str) -> Command) -> Result<(), String> {
        let (variables, options): (Vec<_>, Vec<_>) =
            settings.split_whitespace().partition(|setting| setting.starts_with("PG"));
        let mut command =
            command(&format!("{}?{}", self.postgres.database().url(), options.join("&")));
        command.envs(variables.iter().map(|variable| variable.split_once('=').unwrap()));
        command.env("HOME", self.home.path()).env("SSL_CERT_FILE", self.system.ca());
        let output = command.output().await.unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap())
    }

    /// It must connect, or else be refused in these words.
    async fn expect(&self, settings: &str, expected: Result<(), &str>) {
        let command = |url: &str| {
            let mut list = leasehold(&self.home, url);
            list.args(["run", "job", "--", "true"]);
            list
        };
        match (self.run(settings, command).await, expected) {
            (Ok(()), Ok(())) => {}
            (Err(said), Err(words)) if said.contains(words) => {}
            (outcome, _) => panic!("{settings}: expected {expected:?}, but got {outcome:?}"),
        }
    }

    async fn expect_as_psql(&self, settings: &str, expected: Result<(), &str>) {
        let psql = |url: &str| {
            let mut psql = clean_command(self.postgres.database().psql().as_std().get_program());
            psql.args(["-Xw", "-d", url, "-c", "SELECT"]);
            psql
        };
        let of_psql = self.run(settings, psql).await;
        assert_eq!(of_psql.is_ok(), expected.is_ok(), "psql, {settings}: {of_psql:?}");
        self.expect(settings, expected).await;
    }
}

#[tokio::test]
async fn only_the_named_authority_is_trusted() {
    const UNTRUSTED: Result<(), &str> = Err("UnknownIssuer");
    const OTHER_NAME: &str = "host=db.invalid hostaddr=127.0.0.1";
    let (ours, theirs) = (Certificates::create(), Certificates::create());
    let postgres = Postgres::start_with_tls(&ours).await;
    // The server's authority is one of the system's, as a public one would be.
    let client = Client::new(&postgres, &ours, &ours);
    let [right, wrong, revoked] =
        [ours.ca(), theirs.ca(), ours.revocation()].map(|file| file.display().to_string());
    for (settings, expected) in [
        ("sslmode=require".to_owned(), Ok(())),
        ("sslmode=allow".to_owned(), Ok(())),
        ("sslmode=verify-ca".to_owned(), Err("needs the server's authority in sslrootcert")),
        (format!("sslmode=require sslrootcert={right} {OTHER_NAME}"), Ok(())),
        (format!("sslmode=verify-ca sslrootcert={right} {OTHER_NAME}"), Ok(())),
        (
            format!("sslmode=verify-full sslrootcert={right} {OTHER_NAME}"),
            Err("not valid for name"),
        ),
        (format!("sslmode=require sslrootcert={wrong}"), UNTRUSTED),
        (format!("sslmode=verify-ca sslrootcert={wrong}"), UNTRUSTED),
        (format!("sslmode=verify-full sslrootcert={wrong}"), UNTRUSTED),
        (format!("ssl=true sslrootcert={wrong}"), UNTRUSTED),
        (format!("PGSSLMODE=require PGSSLROOTCERT={wrong}"), UNTRUSTED),
        (format!("sslmode=verify-full sslrootcert={right} sslcrl={revoked}"), Err("Revoked")),
        ("sslmode=require ssl_min_protocol_version=TLSv1.3".to_owned(), Ok(())),
        ("PGGSSENCMODE=require".to_owned(), Err("unset PGGSSENCMODE")),
        ("PGSSLMODE=verify_full".to_owned(), Err("PGSSLMODE must be")),
    ] {
        client.expect_as_psql(&settings, expected).await;
    }

    // psql has `system` since version 16.
    client.expect("sslrootcert=system", Ok(())).await;
    client.expect("sslmode=verify-full", Ok(())).await;
    client.expect("PGSSLROOTCERT=system", Ok(())).await;
    client.expect(&format!("sslrootcert=system {OTHER_NAME}"), Err("not valid for name")).await;
    Client::new(&postgres, &ours, &theirs).expect("sslrootcert=system", UNTRUSTED).await;

    client.keep("root.crt", &theirs.ca());
    client.expect_as_psql("sslmode=require", UNTRUSTED).await;
    client.expect("sslmode=no-verify", Ok(())).await;
    client.keep("root.crt", &ours.ca());
    client.expect_as_psql("sslmode=verify-ca", Ok(())).await;
}

#[tokio::test]
async fn unreadable_files_matter_only_to_a_mode_that_would_check_with_them() {
    let certificates = Certificates::create();
    let (postgres, home) = (Postgres::shared().await, DataDir::create());
    for file in ["root.crt", "root.crl", "postgresql.crt", "postgresql.key"] {
        // Not even root can read a folder as a file.
        std::fs::create_dir_all(home.path().join(".postgresql").join(file)).unwrap();
    }
    let client = Client { postgres, home, system: &certificates };
    client.expect("sslmode=disable", Ok(())).await;
    client.expect("", Ok(())).await;
    client.expect("sslmode=require", Err("cannot read its sslrootcert")).await;
}

#[tokio::test]
async fn a_self_signed_server_is_trusted_by_its_own_certificate() {
    let (ours, theirs) = (Certificates::create(), Certificates::create());
    let [own, other] = [&ours, &theirs].map(|it| it.self_sign_server().display().to_string());
    let postgres = Postgres::start_with_tls(&ours).await;
    let client = Client::new(&postgres, &ours, &ours);
    let full = format!("sslmode=verify-full sslrootcert={own}");
    client.expect_as_psql(&full, Ok(())).await;
    client.expect_as_psql(&format!("{full} host=db.invalid hostaddr=127.0.0.1"), Err("name")).await;
    client
        .expect_as_psql(&format!("sslmode=require sslrootcert={other}"), Err("certificate"))
        .await;
}

#[tokio::test]
async fn channel_binding_needs_scram_over_tls() {
    const NEON: &str = "sslmode=require channel_binding=require";
    let ours = Certificates::create();
    let postgres = Postgres::start_with_tls(&ours).await;
    let client = Client::new(&postgres, &ours, &ours);
    client.expect_as_psql(NEON, Err("channel_binding=require")).await;
    client.expect_as_psql("PGCHANNELBINDING=require", Err("channel_binding=require")).await;
    client.expect("require_auth=scram-sha-256", Err("require_auth")).await;
    client.expect("require_auth=!md5,!password", Err("require_auth")).await;

    let superuser = postgres.database().as_superuser();
    let set = format!("PASSWORD '{}'", postgres.password());
    let scram = "SET password_encryption = 'scram-sha-256'";
    superuser.execute(&format!("{scram}; ALTER ROLE app {set}; ALTER ROLE postgres {set}")).await;
    client.expect_as_psql(NEON, Ok(())).await;
    client.expect_as_psql(&format!("{NEON} password=wrong"), Err("authentication failed")).await;
    client.expect("require_auth=scram-sha-256", Ok(())).await;

    let url = |mode| format!("{}?sslmode={mode}&channel_binding=require", superuser.url());
    fails_with(ErrorKind::Denied, Pg::connect(&url("disable")).await);
    let holder = writer(&Pg::new(&url("require")).unwrap(), "library", 1).await;
    assert!(commits(&holder, "SELECT").await);
}
