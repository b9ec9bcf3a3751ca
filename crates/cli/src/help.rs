//! The short help of `-h`, which is that of `--help` without the flags that few runs need.

use crate::Cli;
use clap::error::ErrorKind;
use clap::{Command, CommandFactory, Parser};

const ADVANCED: &[&str] = &[
    "alone",
    "assembly",
    "bodies",
    "components",
    "exact",
    "export-matrix",
    "field",
    "groups",
    "kernel",
    "max-iterations",
    "precision",
    "preconditioner",
    "quad",
    "rule",
    "split",
    "test-order",
    "test-space",
    "threads",
    "tolerance",
];

/// Parses the arguments. The error holds the help, if that was asked for.
pub fn parse() -> Result<Cli, clap::Error> {
    Cli::try_parse().map_err(|error| {
        let is_short = error.kind() == ErrorKind::DisplayHelp && std::env::args_os().any(|word| word == "-h");
        let short = is_short.then(|| abridged(Cli::command()).mut_subcommands(abridged).try_get_matches());
        short.and_then(Result::err).unwrap_or(error)
    })
}

/// Hides the advanced flags, and all that follows the flags but the first example.
fn abridged(command: Command) -> Command {
    let ending = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let example = ending.split("\n  sumfact ").nth(1).unwrap_or_default();
    let ending = format!("Example:\n  sumfact {example}\n\n--help lists all flags, with more examples.");
    command.after_help(ending).mut_args(|arg| {
        let is_advanced = arg.get_long().is_some_and(|name| ADVANCED.contains(&name));
        arg.hide(is_advanced)
    })
}
