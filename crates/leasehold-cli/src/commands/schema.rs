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
    #[value(alias = "postgresql")]
    Postgres,
}

impl Schema {
    pub fn execute(self) -> u8 {
        match self.database {
            Database::Postgres => output::print(leasehold_postgres::SCHEMA),
        }
    }
}
