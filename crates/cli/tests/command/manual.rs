//! The commands that the manual and `--help` show can be pasted into a shell.

use crate::{BINARY, Run, TESTS, run};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

/// Runs a script in a folder like the repository's root, where `part.msh` stands for the user's mesh.
fn shell(script: &str) -> Run {
    let (folder, root) = (tempfile::tempdir().unwrap(), Path::new(TESTS).join(".."));
    for (name, original) in [("examples", "examples"), ("tests", "tests"), ("part.msh", "examples/pipe.msh")] {
        symlink(root.join(original), folder.path().join(name)).unwrap();
    }
    let script = format!("sumfact() {{ \"$BINARY\" \"$@\"; }}\n{script}");
    Run::of(Command::new("bash").args(["-ec", &script]).env("BINARY", BINARY).current_dir(&folder))
}

/// Runs each line that calls sumfact, and counts them. One that needs a GPU only has its arguments checked.
fn run_examples(text: &str) -> usize {
    let text = text.replace("\\\n", " ");
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with("sumfact ")).collect();
    for line in &lines {
        let ending = shell(&if line.contains("--backend cuda") { format!("{line} --help") } else { line.to_string() });
        assert_eq!(ending.status, Some(0), "{line}: {ending:#?}");
    }
    lines.len()
}

#[test]
fn the_manuals_commands_run() {
    let pages = std::fs::read_dir(Path::new(TESTS).join("../docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = std::fs::read_to_string(page).unwrap();
        count += text.split("```").filter_map(|block| block.strip_prefix("sh\n")).map(run_examples).sum::<usize>();
    }
    assert!(count >= 8, "only {count} commands were found");
}

#[test]
fn every_subcommand_has_examples_that_run() {
    let help = run("--help").stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = listed.filter(|name| *name != "help").chain([""]).collect();
    assert!(names.contains(&"solve"), "{help}");
    for name in names {
        let help = run(&format!("{name} --help")).stdout;
        assert!(run_examples(help.split_once("Examples:").unwrap_or_default().1) > 0, "`{name}` has no examples");
    }
}

#[test]
fn bash_completes_flags_and_their_values() {
    let complete = |words: &str| {
        let call = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sumfact sumfact ${COMP_WORDS[COMP_CWORD]} ${COMP_WORDS[COMP_CWORD-1]}";
        shell(&format!("eval \"$(sumfact completions bash)\"; COMP_WORDS=(sumfact {words}); {call}; echo $COMPREPLY"))
            .stdout
    };
    assert_eq!(complete("solve --diff"), "--diffusion\n");
    assert_eq!(complete("solve --space hc"), "hcurl\n");
}
