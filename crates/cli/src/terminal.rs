//! All output: reports on standard output, and progress, notices and errors on standard error.
//! Of several ranks, only the first gives reports and notices.

use crate::ranks::rank;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;
use sumfact::Result;
use sumfact_core::{bail, ensure};

/// The status line, which is hidden unless standard error is a terminal.
static STATUS: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("the template is valid");
    let line = ProgressBar::new_spinner().with_style(style);
    if !line.is_hidden() {
        line.enable_steady_tick(Duration::from_millis(125));
    }
    line
});

/// Says what is being worked on.
pub fn progress(work: impl Display) {
    if rank() == 0 && !STATUS.is_hidden() {
        STATUS.set_message(plain(&work.to_string()));
    }
}

/// Tells the user something that does not stop the work.
pub fn notice(text: impl Display) {
    if rank() == 0 {
        STATUS.suspend(|| remark("note", text));
    }
}

/// Tells the user why the work stopped.
pub fn failure(error: &str) {
    STATUS.finish_and_clear();
    remark("error", error);
}

fn remark(label: &str, text: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{label}: {}", plain(&text.to_string()));
}

/// Prints the result of a subcommand: its `fields` as JSON, or its `text`. A reader that has gone away is no failure.
pub fn report(fields: &Value, text: &str, as_json: bool) -> Result<()> {
    STATUS.finish_and_clear();
    if rank() > 0 {
        return Ok(());
    }
    let text = if as_json { &fields.to_string() } else { text };
    match writeln!(io::stdout(), "{}", plain(text.trim_end())) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => bail!(Io, "cannot write the report: {cause}"),
        _ => Ok(()),
    }
}

/// Spells out the characters that would steer a terminal, in the notation that JSON strings use too.
fn plain(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |c| if steers(c) && c != '\n' && c != '\t' { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(spell).collect()
}

/// Writes one line of a report.
pub fn row(label: &str, value: impl Display) -> String {
    format!("{label:<16}{value}\n")
}

/// Passes a result on if it is a finite number, which is all that JSON can hold.
pub fn finite(what: &str, value: f64) -> Result<f64> {
    ensure!(value.is_finite(), Limit, "{what} is {value}: the numbers overflow at this precision; rescale the data");
    Ok(value)
}

/// Writes a number with the digits that tell it from its neighbours, and an exponent if it is large or small.
pub fn number(value: f64) -> String {
    format!("{value:?}")
}

/// Writes a number with at most so many significant digits, and an exponent where they would have to be counted.
pub fn rounded(value: f64, digits: usize) -> String {
    let value = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    let text = if value.abs() >= 1e7 { format!("{value:e}") } else { number(value) };
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

/// Writes a time with a unit that suits it.
pub fn time(seconds: f64) -> String {
    format!("{:.2?}", Duration::from_secs_f64(seconds))
}

/// Says how an iteration ended.
pub fn outcome(converged: bool) -> &'static str {
    if converged { "converged" } else { "not converged" }
}
