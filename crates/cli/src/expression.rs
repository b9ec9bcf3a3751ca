//! Flags whose values are expressions, each perhaps for one region or boundary.

use clap::Args;
use sumfact::{Coefficient, Error, Result};
use sumfact_core::{ensure, error, expr};

pub const HELP: &str = "\
Expressions use x y z pi, numbers, + - * / ^, comparisons (0 or 1) and functions such as sin, exp, atan2 and max.
Commas make a vector and semicolons separate matrix rows: '2, x; -x, 1'. NAME=VALUE holds on one region or boundary,
by name or number, and may be repeated; a value with no name covers the rest, and leaves the boundaries that another
condition names.";

#[derive(Args)]
pub struct ParameterArgs {
    /// Define a parameter for expressions; it may use those before it
    #[arg(long = "set", value_name = "NAME=VALUE")]
    definitions: Vec<String>,
}

/// The names and values that the command line has defined for use in expressions.
pub struct ParameterValues<'a>(Vec<(&'a str, f64)>);

impl ParameterArgs {
    pub fn scope(&self) -> Result<ParameterValues<'_>> {
        let mut scope = ParameterValues(Vec::new());
        self.definitions.iter().try_for_each(|text| scope.define(text)).map_err(|error| misuse("--set", &error))?;
        Ok(scope)
    }
}

impl<'a> ParameterValues<'a> {
    fn define(&mut self, definition: &'a str) -> Result<()> {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let (name, text) = split(definition);
        let name = name.filter(is_name).ok_or_else(|| error!(Argument, "`{definition}` is not like `kappa=2.5`"))?;
        let known: Vec<_> = self.0.iter().map(|&(name, value)| (name, value.into())).collect();
        let entries = expr::parse(text, &known)?.concat();
        let value = entries[0].constant().filter(|value| entries.len() == 1 && value.is_finite());
        self.0.push((name, value.ok_or_else(|| error!(Argument, "`{name}` must be one finite number"))?));
        // Refuses a name that is taken.
        Coefficient::parse("0", &self.0).map(drop)
    }

    /// Joins the values that `flag` was given, if any, into one function.
    pub fn function(&self, flag: &str, values: &[String]) -> Result<Option<FlagCoefficient>> {
        let add = |whole: Coefficient, value: &String| {
            let (group, text) = split(value);
            ensure!(group != Some(""), Argument, "`{value}` has no name before its `=`; add one or drop the `=`");
            let piece = Coefficient::parse(text, &self.0)?;
            Ok(if let Some(group) = group { whole.on(group, piece) } else { whole.elsewhere(piece) })
        };
        let value = values.iter().try_fold(Coefficient::piecewise(), add).map_err(|error| misuse(flag, &error))?;
        let groups = values.iter().filter_map(|value| split(value).0).map(str::to_owned).collect();
        Ok((!values.is_empty()).then_some(FlagCoefficient { flag: flag.into(), value, groups }))
    }
}

/// A coefficient that was parsed from a flag such as `--diffusion`, with the flag's name for messages.
#[derive(Clone)]
pub struct FlagCoefficient {
    pub flag: String,
    pub value: Coefficient,
    /// The regions or boundaries that it names.
    pub groups: Vec<String>,
}

impl FlagCoefficient {
    /// Hands the function to `work`, whose errors then name the flag.
    pub fn with<R>(&self, work: impl FnOnce(&Coefficient) -> Result<R>) -> Result<R> {
        work(&self.value).map_err(|error| error.context(&self.flag))
    }
}

fn misuse(flag: &str, cause: &Error) -> Error {
    error!(Argument, "{flag}: {cause}")
}

/// Splits off a `NAME=` prefix. In an expression, every `=` belongs to one of `<=`, `>=`, `!=` and `==`.
fn split(value: &str) -> (Option<&str>, &str) {
    let mut cuts = value.rmatch_indices('=').map(|(at, _)| (&value[..at], &value[at + 1..]));
    let alone = cuts.find(|(before, after)| !before.ends_with(['<', '>', '!', '=']) && !after.starts_with('='));
    alone.map_or((None, value), |(name, text)| (Some(name.trim()), text))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn only_an_equals_sign_outside_comparisons_ends_a_name() {
        for plain in ["x>=0.4", "x<=1", "x==1", "x!=1", "-2", "(x==1)*(y>=2)"] {
            assert_eq!(split(plain), (None, plain));
        }
        for name in ["steel", "2", "côté chaud", "T=300 wall"] {
            for text in ["-1", "x>=0.4", "x==1, free"] {
                assert_eq!(split(&format!("{name}={text}")), (Some(name), text));
            }
        }
    }
}
