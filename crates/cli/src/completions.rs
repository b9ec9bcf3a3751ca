//! `sumfact completions`.

use crate::{Cli, CommonArgs, terminal};
use clap::{Args, CommandFactory};
use serde_json::json;
use sumfact::Result;

/// Print a script that completes subcommands and flags in a shell
#[derive(Args)]
#[command(after_help = "Examples:\n  sumfact completions bash > sumfact.bash && source sumfact.bash")]
pub struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sumfact", &mut script);
        let script = String::from_utf8_lossy(&script);
        terminal::report(&json!({ "script": script }), &script, common.json)
    }
}
