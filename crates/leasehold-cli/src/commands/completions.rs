//! `leasehold completions`.

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::output;

#[derive(Args)]
pub struct Completions {
    /// The shell to write the script for
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> u8 {
        // The generators would offer hidden subcommands too.
        let all = Cli::command();
        let mut offered = Command::new("leasehold")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut offered, "leasehold", &mut script);
        output::print(script)
    }
}
