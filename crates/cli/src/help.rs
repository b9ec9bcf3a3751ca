//! Help beyond the lists of flags: a short `-h` without those that few runs need, and tips for flags that do not exist.

use crate::Cli;
use clap::error::{ContextKind, ContextValue, ErrorKind};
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

/// Flags that a user may guess, and what to give instead.
const TIPS: &[(&[&str], &str)] = &[
    (&["--dt", "--time-step"], "`evolve` has --step DT and --until T"),
    (
        &["--gravity", "--density"],
        "a weight is a body force, as in --source '0, 0, -7800*9.81'; `eigen` and `evolve` have --density",
    ),
    (&["--ambient"], "a wall that loses h (u − T) has --robin wall=h --neumann 'wall=h*T'"),
    (&["--conductivity"], "a conductivity is --diffusion"),
    (&["--traction", "--flux"], "a traction or a flux is --neumann"),
    (
        &["--probe", "--integral", "--maximum", "--minimum", "--reaction", "--field"],
        "only `solve` and `evolve` have results; `eigen` writes its modes with --output, and gives them to Rust and Python",
    ),
];

/// Parses the arguments. The error holds the help, if that was asked for.
pub fn parse() -> Result<Cli, clap::Error> {
    Cli::try_parse().map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp if std::env::args_os().any(|word| word == "-h") => {
            abridged(Cli::command()).mut_subcommands(abridged).try_get_matches().err().unwrap_or(error)
        }
        ErrorKind::UnknownArgument => with_tip(error),
        _ => error,
    })
}

/// Replaces clap's advice, which is to pass an unknown flag as the mesh.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    error.remove(ContextKind::Suggested);
    if let Some((_, tip)) = TIPS.iter().find(|(flags, _)| flags.contains(&&flag[..])) {
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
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
