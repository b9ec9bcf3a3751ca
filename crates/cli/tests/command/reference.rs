//! Agreement with the values that MFEM gives; see `tests/reference/README.md`.

use crate::{Run, TESTS, sumfact};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::process::Command;

#[derive(Deserialize)]
pub struct Case {
    name: String,
    args: Vec<String>,
    expect: Option<Map<String, Value>>,
    #[serde(default)]
    tolerance: Value,
    expect_error: Option<String>,
    expect_status: Option<Vec<i32>>,
}

impl Case {
    /// Runs the case with flags that replace its own, through `launch`, and lists what is wrong.
    pub fn faults(&self, flags: &[[&str; 2]], launch: impl Fn(Command) -> Command) -> Vec<String> {
        let own = self.args[2..].chunks(2).filter(|pair| flags.iter().all(|flag| flag[0] != pair[0])).flatten();
        let mut command = sumfact("--json");
        command.args(&self.args[..2]).args(own).args(flags.as_flattened());
        let run = Run::of(&mut launch(command));
        let report = serde_json::from_str::<Value>(&run.stdout);
        match (run.status, &self.expect, &self.expect_error, report) {
            (Some(0), Some(expected), _, Ok(report)) => {
                let single = flags.contains(&["--precision", "f32"]);
                let wrong = expected.iter().filter(|(key, _)| !self.accepts(key, report.get(key), expected, single));
                wrong.map(|(key, value)| format!("{}: {key} is {}, not {value}", self.name, report[key])).collect()
            }
            (Some(status), _, Some(words), _)
                if self.expect_status.as_deref().unwrap_or(&[1]).contains(&status)
                    && run.stderr.starts_with("error: ")
                    && run.stderr.replace(&self.args[1], "").contains(words) =>
            {
                Vec::new()
            }
            _ => vec![format!("{}: {run:?}", self.name)],
        }
    }

    fn accepts(&self, key: &str, got: Option<&Value>, expected: &Map<String, Value>, single: bool) -> bool {
        let number = |value: Option<&Value>| value.and_then(Value::as_f64).unwrap_or(f64::NAN);
        let rounding = if !single {
            0.0
        } else if self.args[0] == "solve" {
            5e-3
        } else {
            5e-4
        };
        let relative = number(self.tolerance.get(key).or(Some(&self.tolerance))).max(rounding);
        let absolute = if key == "l2_error" { rounding * number(expected.get("l2_norm")) } else { 0.0 };
        match &expected[key] {
            Value::Array(items) => got.and_then(Value::as_array).is_some_and(|got| {
                let holds = |got: &Value, item: &Value| item.as_object().unwrap().iter().all(|(k, v)| got[k] == *v);
                got.len() == items.len() && items.iter().all(|item| got.iter().any(|got| holds(got, item)))
            }),
            Value::Object(bound) => number(got) <= number(bound.get("at_most")) + absolute,
            real if real.is_f64() => {
                (number(got) - number(Some(real))).abs() <= relative * number(Some(real)).abs() + absolute
            }
            exact => got == Some(exact),
        }
    }
}

pub fn cases() -> Vec<Case> {
    let text = std::fs::read_to_string(format!("{TESTS}/reference/cases.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn agrees(subcommands: &[&str], flags: &[[&str; 2]]) {
    let cases: Vec<_> = cases().into_iter().filter(|case| subcommands.contains(&&*case.args[0])).collect();
    let faults: Vec<_> = cases.iter().flat_map(|case| case.faults(flags, |command| command)).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_defaults_agree() {
    agrees(&["info", "apply", "solve"], &[]);
}

#[test]
fn partial_assembly_agrees() {
    agrees(&["apply", "solve"], &[["--assembly", "partial"]]);
}

#[test]
fn element_assembly_agrees() {
    agrees(&["apply", "solve"], &[["--assembly", "element"]]);
}

#[test]
fn no_assembly_agrees() {
    agrees(&["apply", "solve"], &[["--assembly", "none"]]);
}

#[test]
fn the_fallback_kernel_agrees() {
    agrees(&["apply", "solve"], &[["--kernel", "fallback"]]);
}

#[test]
fn single_precision_agrees_to_its_rounding() {
    agrees(&["apply"], &[["--precision", "f32"]]);
    agrees(&["solve"], &[["--precision", "f32"], ["--tolerance", "1e-4"]]);
}
