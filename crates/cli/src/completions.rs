//! `sumfact completions`.

use crate::{Cli, Common, terminal};
use clap::{Args, CommandFactory};
use serde::Serialize;
use std::fmt;
use sumfact::Result;

/// Print a script that completes subcommands and flags in a shell
#[derive(Args)]
#[command(after_help = "Examples:\n  sumfact completions bash > sumfact.bash && source sumfact.bash")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(Serialize)]
struct Report {
    script: String,
}

impl Completions {
    pub fn run(&self, common: &Common) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sumfact", &mut script);
        terminal::report(&Report { script: String::from_utf8_lossy(&script).into() }, common.json)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script)
    }
}
