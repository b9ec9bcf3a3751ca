//! Flags whose values are expressions, each perhaps for one region or boundary.

use clap::Args;
use sumfact::{Coefficient, Error, Mesh, Result, Scope, internal};
use sumfact_core::{bail, ensure, error, expr};

pub const HELP: &str = "\
Expressions:
  2*sin(pi*x) + (y>0.5)       x y z pi, + - * / ^, comparisons (0 or 1), and functions such as exp, atan2 and max
  1, 0, y      2, x; -x, 1    a vector, and a matrix row by row; with u.x, dot, cross and norm
  steel=50                    a value on one region or boundary, by name or number; repeat the flag for others
  50                          a value for the rest; on the boundary, it leaves what --dirichlet and --slip name
  table(u, 300, 52, 600, 41)  a term or a load that reads the solution u is nonlinear, which `eigen` refuses
  n                           the outward normal, on a boundary
  1 + 2*i                     makes `solve` complex; real, imag, conj and abs take such numbers apart";

#[derive(Args)]
#[command(next_help_heading = "Parameters")]
pub struct ParameterArgs {
    /// Define a parameter for expressions; it may use those before it
    #[arg(long = "set", value_name = "NAME=VALUE")]
    definitions: Vec<String>,
}

/// The names that the expressions of flags can use.
pub struct FlagScope<'a> {
    scope: Scope,
    /// What `--set` has defined, which hides any other name: the real and the imaginary part of each.
    constants: Vec<(&'a str, [f64; 2])>,
}

impl ParameterArgs {
    /// Adds the parameters to the built-in names.
    pub fn scope(&self, built_in: Scope) -> Result<FlagScope<'_>> {
        let mut scope = FlagScope { scope: built_in, constants: Vec::new() };
        self.definitions.iter().try_for_each(|text| scope.define(text)).map_err(|error| misuse("--set", &error))?;
        scope.with(&[])
    }
}

impl<'a> FlagScope<'a> {
    /// Returns the scope with further built-in names.
    pub fn with(&self, names: &[(&str, Coefficient)]) -> Result<Self> {
        let mut all = names
            .iter()
            .cloned()
            .chain(self.constants.iter().map(|&(name, value)| (name, Coefficient::complex(value[0], value[1]))));
        let scope = all.try_fold(self.scope.clone(), |scope, (name, value)| scope.define(name, value))?;
        Ok(Self { scope, constants: self.constants.clone() })
    }

    /// Parses one expression. A mistake in it is wrong usage.
    pub fn parse(&self, text: &str) -> Result<Coefficient> {
        self.scope.parse(text).map_err(|error| error!(Argument, "{error}"))
    }

    /// Says whether the value of a flag is complex. A mistake in it shows where it is used.
    pub fn is_complex(&self, value: &str) -> bool {
        let text = split(value).1;
        self.scope.parse(text.split_once('@').map_or(text, |parts| parts.0)).is_ok_and(|it| it.is_complex())
    }

    /// Parses `EXPR @ X,Y,Z`, or `EXPR @ NAME` for a group of one point.
    pub fn at_point(&self, mesh: &Mesh, text: &str) -> Result<(Coefficient, Vec<f64>)> {
        let Some((value, place)) = text.split_once('@') else {
            let (name, value) = split(text);
            bail!(Argument, "`{text}` has no point; write it like `{value} @ {}`", name.unwrap_or("1, 0.5"));
        };
        let point = self.numbers(place).or_else(|error| match place.trim() {
            name if !name.contains(',') && mesh.dimension() > 1 => mesh.point(name),
            _ => Err(error!(Argument, "{error}")),
        });
        Ok((self.parse(value)?, point?))
    }

    /// Parses the value of a flag that is one number, which may be worked out from the parameters.
    pub fn number(&self, flag: &str, text: &str) -> Result<f64> {
        match self.numbers(text).map_err(|error| misuse(flag, &error))?[..] {
            [number] if number.is_finite() => Ok(number),
            _ => Err(error!(Argument, "{flag}: `{text}` must be one finite number")),
        }
    }

    fn numbers(&self, text: &str) -> Result<Vec<f64>> {
        let known: Vec<_> =
            self.constants.iter().filter(|it| it.1[1] == 0.0).map(|&(name, value)| (name, value[0].into())).collect();
        Ok(expr::parse(text, &known)?.concat().into_iter().filter_map(expr::Expr::constant).collect())
    }

    fn define(&mut self, definition: &'a str) -> Result<()> {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let (name, text) = split(definition);
        let name = name.filter(is_name).ok_or_else(|| error!(Argument, "`{definition}` is not like `kappa=2.5`"))?;
        let is_new = self.constants.iter().all(|known| known.0 != name);
        ensure!(is_new, Expression, "the name `{name}` has a meaning already; choose another");
        let value =
            internal::as_number(&self.with(&[])?.scope.parse(text)?).filter(|it| it.iter().all(|x| x.is_finite()));
        self.constants.push((name, value.ok_or_else(|| error!(Argument, "`{name}` must be one finite number"))?));
        // Refuses a name that is taken.
        self.with(&[]).map(drop)
    }

    /// Joins the values that `flag` was given, if any, into one function.
    pub fn function(&self, flag: &str, values: &[String]) -> Result<Option<FlagCoefficient>> {
        let add = |whole: Coefficient, value: &String| {
            let (group, text) = split(value);
            ensure!(group != Some(""), Argument, "`{value}` has no name before its `=`; add one or drop the `=`");
            let piece = self.scope.parse(text)?;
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
pub fn split(value: &str) -> (Option<&str>, &str) {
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
