//! One PostgreSQL database, as one role reaches it.

use std::net::SocketAddr;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};
use tokio::process::Command;

use crate::postgres::SUPERUSER;
use crate::{Kind, PgBouncer, programs};

/// A database of a [`Postgres`](crate::Postgres) server, at the address of that server or of something before it.
#[derive(Clone, Debug)]
pub struct Database {
    pub(crate) name: String,
    pub(crate) address: SocketAddr,
    pub(crate) role: String,
    pub(crate) password: String,
}

impl Database {
    /// `postgres://ROLE:PASSWORD@ADDRESS/NAME`. The role is the owner unless another was chosen.
    pub fn url(&self) -> String {
        let Self { name, address, role, password } = self;
        format!("postgres://{role}:{password}@{address}/{name}")
    }

    /// Its name, which needs no quoting.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same database through a [`PgBouncer`] or a [`Proxy`](crate::Proxy).
    pub fn via(&self, address: SocketAddr) -> Self {
        Self { address, ..self.clone() }
    }

    /// The same database of the shared server, directly or through the shared [`PgBouncer`].
    pub async fn through(&self, kind: Kind) -> Self {
        match kind {
            Kind::Postgres | Kind::PostgresAlone => self.clone(),
            Kind::PgBouncer => self.via(PgBouncer::shared().await.address()),
            other => panic!("{other:?} does not lead to PostgreSQL"),
        }
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same database as a role from [`Postgres::create_role`](crate::Postgres::create_role).
    pub fn as_role(&self, role: &str) -> Self {
        Self { role: role.to_owned(), ..self.clone() }
    }

    /// The same database as the superuser.
    pub fn as_superuser(&self) -> Self {
        self.as_role(SUPERUSER)
    }

    /// A new connection on the caller's runtime.
    pub async fn connection(&self) -> PgConnection {
        let options: PgConnectOptions = self.url().parse().expect("read the URL");
        // PgBouncer refuses this parameter.
        options.extra_float_digits(None).connect().await.expect("connect to PostgreSQL")
    }

    /// Runs statements, which must succeed, on a connection of their own.
    pub async fn execute(&self, sql: &str) {
        let mut connection = self.connection().await;
        let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await;
        done.unwrap_or_else(|error| panic!("{sql} failed: {error}"));
        let _ = connection.close().await;
    }

    /// The number that a query gives, on a connection of its own.
    pub async fn number(&self, sql: &str) -> i64 {
        let mut connection = self.connection().await;
        let row = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_one(&mut connection).await;
        let number = row.unwrap_or_else(|error| panic!("{sql} failed: {error}")).get(0);
        let _ = connection.close().await;
        number
    }

    /// The SQL that restores its schemas and rows, for any role and client.
    pub async fn dump(&self) -> String {
        self.dump_with(&[]).await
    }

    /// Like [`dump`](Self::dump), with more options for `pg_dump`.
    pub async fn dump_with(&self, options: &[&str]) -> String {
        let mut dump = Command::new(programs::require("pg_dump"));
        dump.args(["--inserts", "--no-owner", "--no-privileges", "-d", &self.url()]).args(options);
        let output = dump.output().await.expect("run pg_dump");
        assert!(output.status.success(), "{output:?}");
        let sql = String::from_utf8_lossy(&output.stdout);
        // Only psql knows the commands that start with a backslash.
        sql.split_inclusive('\n').filter(|line| !line.starts_with('\\')).collect()
    }

    /// `psql` on this database. It stops at the first error, and prints SQLSTATEs.
    pub fn psql(&self) -> Command {
        let mut psql = Command::new(programs::require("psql"));
        psql.args(["-XAtq", "-vON_ERROR_STOP=1", "-vVERBOSITY=verbose", "-d", &self.url()]);
        psql.env("PGCLIENTENCODING", "UTF8").kill_on_drop(true);
        psql
    }
}
