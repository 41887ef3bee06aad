//! `leasehold schema`.

use clap::{Args, ValueEnum};

use crate::output;

#[derive(Args)]
pub struct Schema {
    /// The kind of database
    database: Database,
}

#[derive(Clone, Copy, ValueEnum)]
enum Database {
    #[cfg(feature = "postgres")]
    #[value(alias = "postgresql")]
    Postgres,
    #[cfg(feature = "postgres")]
    PostgresBackend,
    #[cfg(feature = "mysql")]
    #[value(alias = "mariadb")]
    Mysql,
}

impl Schema {
    pub fn execute(self) -> u8 {
        match self.database {
            #[cfg(feature = "postgres")]
            Database::Postgres => output::print(leasehold_postgres::SCHEMA),
            #[cfg(feature = "postgres")]
            Database::PostgresBackend => output::print(leasehold_postgres::BACKEND_SCHEMA),
            #[cfg(feature = "mysql")]
            Database::Mysql => output::print(leasehold_mysql::SCHEMA),
        }
    }
}
