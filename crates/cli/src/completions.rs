//! `sumfact completions`.

use crate::{Cli, CommonArgs, terminal};
use clap::{Args, CommandFactory};
use serde::Serialize;
use std::fmt;
use sumfact::Result;

/// Print a script that completes subcommands and flags in a shell
#[derive(Args)]
#[command(after_help = "Examples:\n  sumfact completions bash > sumfact.bash && source sumfact.bash")]
pub struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(Serialize)]
struct CompletionsReport {
    script: String,
}

impl CompletionsArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sumfact", &mut script);
        terminal::report(&CompletionsReport { script: String::from_utf8_lossy(&script).into() }, common.json)
    }
}

impl fmt::Display for CompletionsReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script)
    }
}
