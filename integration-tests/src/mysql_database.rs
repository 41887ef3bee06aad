//! One MySQL or MariaDB database, as one user reaches it.

use std::net::SocketAddr;

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};
use tokio::process::Command;

use crate::mysql::ADMIN;
use crate::{Kind, programs};

/// A database of a [`MySql`](crate::MySql) server, at the address of that server or of a proxy.
#[derive(Clone, Debug)]
pub struct MySqlDatabase {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) address: SocketAddr,
    pub(crate) user: String,
    pub(crate) password: String,
}

impl MySqlDatabase {
    /// `mysql://USER:PASSWORD@ADDRESS/NAME`, or `mariadb://…`.
    pub fn url(&self) -> String {
        let Self { kind, name, address, user, password } = self;
        format!("{}://{user}:{password}@{address}/{name}", kind.scheme())
    }

    /// Its name, which needs no quoting.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same database through a [`Proxy`](crate::Proxy).
    pub fn via(&self, address: SocketAddr) -> Self {
        Self { address, ..self.clone() }
    }

    /// The same database as a user from [`MySql::create_user`](crate::MySql::create_user).
    pub fn as_user(&self, user: &str) -> Self {
        Self { user: user.to_owned(), ..self.clone() }
    }

    /// The same database as a user that may do anything.
    pub fn as_admin(&self) -> Self {
        self.as_user(ADMIN)
    }

    /// A new connection on the caller's runtime.
    pub async fn connection(&self) -> MySqlConnection {
        MySqlConnection::connect(&self.url()).await.expect("connect to MySQL")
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
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await;
        let rows = rows.unwrap_or_else(|error| panic!("{sql} failed: {error}"));
        let _ = connection.close().await;
        rows[0].get_unchecked(0)
    }

    /// The stock `mariadb` client on this database.
    pub fn client(&self) -> Command {
        let Self { name, address, user, password, .. } = self;
        let mut client = Command::new(programs::require("mariadb"));
        client.args(["--no-defaults", "--batch", "-h", &address.ip().to_string()]);
        client.args([
            format!("-P{}", address.port()),
            format!("-u{user}"),
            format!("-p{password}"),
        ]);
        client.arg(name).kill_on_drop(true);
        client
    }
}
