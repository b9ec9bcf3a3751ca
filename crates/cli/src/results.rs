//! The flags that ask for results, the fields of the output file, and the report on a solution.

use crate::expression::{FlagCoefficient, FlagScope, split};
use crate::problem::Problem;
use crate::terminal::{self, finite, rounded, row};
use clap::Args;
use serde_json::{Map, Value, json};
use sumfact::{Coefficient, ErrorKind, Extreme, Family, Functional, Locations, Reaction, Result, Scalar, Space};
use sumfact::{Vector, Vtu};
use sumfact_core::{ensure, error};

pub const RESULTS: &str = "Results, which can read u, n, grad(u), div(u), curl(u), flux, stress and mises";

#[derive(Args)]
#[command(next_help_heading = RESULTS)]
pub struct ResultArgs {
    /// The value at a point, given by its coordinates or its name
    #[arg(long, value_name = "NAME=EXPR @ X,Y,Z")]
    probe: Vec<String>,
    /// The integral over all cells, or over a region or a boundary
    #[arg(long, value_name = "NAME=EXPR [@ GROUP]")]
    integral: Vec<String>,
    /// The greatest value, likewise
    #[arg(long, value_name = "NAME=EXPR [@ GROUP]")]
    maximum: Vec<String>,
    /// The least value, likewise
    #[arg(long, value_name = "NAME=EXPR [@ GROUP]")]
    minimum: Vec<String>,
    /// The force or the heat that a support supplies
    #[arg(long, value_name = "[NAME=]SUPPORT")]
    reaction: Vec<String>,
    /// A further field in the output file
    #[arg(long, value_name = "NAME=EXPR", requires = "output")]
    field: Vec<String>,
    /// The exact solution, for the L2 error
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    pub exact: Vec<String>,
}

/// The results and the fields that were asked for, with their points and groups found.
pub struct Wanted<T: Scalar> {
    space: Space<T>,
    /// The flag, the name and the kind of each result.
    results: Vec<(&'static str, String, Kind<T>)>,
    /// The fields of the output file, beside u.
    fields: Vec<(String, Coefficient)>,
    exact: Option<FlagCoefficient>,
}

/// A solution with its norms.
pub struct Summary<'a, T: Scalar> {
    space: &'a Space<T>,
    u: &'a Vector<T>,
    l2_norm: f64,
    l2_error: Option<f64>,
}

enum Kind<T: Scalar> {
    Probe(Coefficient, Locations),
    /// An integral, and whether it is complex.
    Integral(Functional<T>, bool),
    Extreme {
        f: Coefficient,
        group: Option<String>,
        is_greatest: bool,
    },
    Reaction(Reaction<T>),
}

/// One result.
pub struct Measured {
    name: String,
    values: Vec<f64>,
    /// Whether the values come in pairs, of a real and an imaginary part.
    is_complex: bool,
    /// Where an extreme lies.
    point: Option<Vec<f64>>,
}

impl ResultArgs {
    /// Parses the expressions and tries them out, so that a mistake shows before the solve.
    pub fn prepare<T: Scalar>(&self, problem: &Problem<'_, T>) -> Result<Wanted<T>> {
        let (space, terms, mut fields) = (&problem.space, &problem.terms, Vec::new());
        fields.extend(terms.diffusion().map(|k| ("flux", Coefficient::flux(space, k))));
        if let Some(solid) = &terms.solid {
            fields.extend([("stress", solid.stress(space)?), ("mises", solid.mises(space)?)]);
        }
        let scope = problem.scope.with(&fields)?;
        match space.family() {
            Family::Hcurl => fields.push(("curl", space.parse("curl(u)")?)),
            Family::Hdiv => fields.push(("div", space.parse("div(u)")?)),
            _ => fields.retain(|field| field.0 != "flux" || space.components() == 1),
        }
        let fields = fields.into_iter().map(|(name, f)| (name.to_owned(), f)).collect();
        let exact = problem.scope.function("--exact", &self.exact)?;
        let mut wanted = Wanted { space: space.clone(), results: Vec::new(), fields, exact };

        let flags = [
            ("--probe", &self.probe),
            ("--integral", &self.integral),
            ("--maximum", &self.maximum),
            ("--minimum", &self.minimum),
            ("--reaction", &self.reaction),
        ];
        for (flag, text) in flags.into_iter().flat_map(|(flag, texts)| texts.iter().map(move |text| (flag, text))) {
            let is_support = flag == "--reaction" && split(text).0.is_none();
            let (name, rest) = if is_support {
                (text.trim(), text.trim())
            } else {
                named(text).map_err(|error| error.context(flag))?
            };
            let is_new = wanted.results.iter().all(|result| result.1 != name);
            ensure!(is_new, Argument, "{flag}: two results are called `{name}`; give each a name of its own");
            let kind =
                Kind::new(flag, rest, &scope, problem).map_err(|error| error.context(format!("{flag} {name}")))?;
            wanted.results.push((flag, name.to_owned(), kind));
        }
        // A value need not be finite where u is zero.
        let zero = space.zeros();
        for (flag, name, kind) in &wanted.results {
            if let Some(error) = kind.measure(space, &zero, &zero).err().filter(|it| it.kind() != ErrorKind::Expression)
            {
                return Err(error.context(format!("{flag} {name}")));
            }
        }

        let mut own = Vec::new();
        for text in &self.field {
            let field = named(text).and_then(|(name, text)| Ok((name.to_owned(), scope.parse(text)?)));
            own.push(field.map_err(|error| error.context("--field"))?);
        }
        wanted.fields.retain(|default| own.iter().all(|field| field.0 != default.0));
        wanted.fields.append(&mut own);
        if !self.field.is_empty() {
            drop(wanted.vtu(&zero).map_err(|error| error.context("--field"))?);
        }
        Ok(wanted)
    }
}

/// Splits `NAME=REST`.
fn named(text: &str) -> Result<(&str, &str)> {
    let parts = text.split_once('=').filter(|(name, _)| split(text).0.is_some() && !name.trim().is_empty());
    let parts = parts.ok_or_else(|| error!(Argument, "`{text}` has no name; write it like `peak={text}`"))?;
    Ok((parts.0.trim(), parts.1.trim()))
}

impl<T: Scalar> Kind<T> {
    fn new(flag: &str, text: &str, scope: &FlagScope<'_>, problem: &Problem<'_, T>) -> Result<Self> {
        let space = &problem.space;
        let (formula, group) =
            text.split_once('@').map_or((text, None), |(formula, group)| (formula, Some(group.trim())));
        Ok(match flag {
            "--reaction" => Self::Reaction(Reaction::new(space, problem.dirichlet.as_ref(), text)?),
            "--probe" => {
                let (f, point) = scope.at_point(space.mesh(), text)?;
                Self::Probe(f, space.mesh().locate_one(&point)?)
            }
            "--integral" => {
                let f = scope.parse(formula)?;
                Self::Integral(Functional::new(space, &f, group)?, f.is_complex())
            }
            _ => Self::Extreme {
                f: scope.parse(formula)?,
                group: group.map(str::to_owned),
                is_greatest: flag == "--maximum",
            },
        })
    }

    /// Returns the values, and for an extreme its point.
    fn measure(&self, space: &Space<T>, u: &Vector<T>, residual: &Vector<T>) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        Ok(match self {
            Self::Probe(f, point) => (space.probes(u, f, point)?, None),
            Self::Integral(functional, _) => (functional.value(u)?, None),
            Self::Reaction(reaction) => (reaction.value(residual)?, None),
            Self::Extreme { f, group, is_greatest } => {
                let group = group.as_deref();
                let extreme = if *is_greatest { space.maximum(u, f, group) } else { space.minimum(u, f, group) }?;
                (vec![extreme.value], Some(extreme.point))
            }
        })
    }
}

impl<T: Scalar> Wanted<T> {
    /// Returns the name of each result.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.results.iter().map(|result| &result.1[..])
    }

    pub fn has_reaction(&self) -> bool {
        self.results.iter().any(|result| matches!(result.2, Kind::Reaction(_)))
    }

    /// Computes the results for `u`. `residual` gives A u − b, and is called only for a reaction.
    pub fn measure(&self, u: &Vector<T>, residual: impl FnOnce() -> Result<Vector<T>>) -> Result<Vec<Measured>> {
        let residual = if self.has_reaction() { residual()? } else { self.space.zeros() };
        let measure = |(flag, name, kind): &(&str, String, Kind<T>)| {
            let (values, point) =
                kind.measure(&self.space, u, &residual).map_err(|error| error.context(format!("{flag} {name}")))?;
            values.iter().try_for_each(|&value| finite(name, value).map(drop))?;
            let is_complex = match kind {
                Kind::Probe(f, _) => f.is_complex(),
                Kind::Integral(_, is_complex) => *is_complex,
                Kind::Extreme { .. } => false,
                Kind::Reaction(_) => self.space.is_complex(),
            };
            Ok(Measured { name: name.clone(), values, is_complex, point })
        };
        self.results.iter().map(measure).collect()
    }

    /// Returns the L2 error, if there is an exact solution.
    pub fn l2_error(&self, u: &Vector<T>) -> Result<Option<f64>> {
        self.exact.as_ref().map(|exact| exact.with(|g| self.space.l2_error(u, g))).transpose()
    }

    /// Measures the norms of `u`.
    pub fn summary<'a>(&'a self, u: &'a Vector<T>) -> Result<Summary<'a, T>> {
        let l2_norm = finite("the L2 norm", self.space.l2_norm(u)?)?;
        let l2_error = self.l2_error(u)?.map(|error| finite("the L2 error", error)).transpose()?;
        Ok(Summary { space: &self.space, u, l2_norm, l2_error })
    }

    /// Lists `u` and the other fields for the output file.
    pub fn vtu<'a>(&'a self, u: &'a Vector<T>) -> Result<Vtu<'a, T>> {
        let file = Vtu::new().field("u", &self.space, u)?;
        self.fields.iter().try_fold(file, |file, (name, f)| file.expression(name, &self.space, u, f))
    }
}

impl<T: Scalar> Summary<'_, T> {
    /// Prints the report. A subcommand adds its `fields`, and the `rows` that come before and after the norms. There are
    /// no `results` unless the solver has converged.
    pub fn report(
        &self,
        results: Option<&[Measured]>,
        mut fields: Value,
        rows: [String; 2],
        as_json: bool,
    ) -> Result<()> {
        let (converged, results) = (results.is_some(), results.unwrap_or_default());
        let (device, dofs) = (self.space.device(), self.space.fields()[0].global_dofs());
        let points = results.iter().filter_map(|result| Some((result.name.clone(), json!(result.point.as_ref()?))));
        for (key, value) in [
            ("dofs", json!(dofs)),
            ("converged", json!(converged)),
            ("l2_norm", json!(self.l2_norm)),
            ("l2_error", json!(self.l2_error)),
            ("results", Map::from_iter(results.iter().map(|result| (result.name.clone(), result.json()))).into()),
            ("locations", Map::from_iter(points).into()),
            ("backend", json!(device.info().backend)),
            ("device", json!(device.to_string())),
        ] {
            fields[key] = value;
        }
        // A function can be infinite at a corner where the map of a cell is singular.
        let range = if converged && !as_json { self.range().unwrap_or_default() } else { String::new() };
        let [before, after] = rows;
        let rows = [
            row("device", device),
            row("unknowns", format_args!("{dofs}{}", if self.space.is_complex() { ", complex" } else { "" })),
            before,
            row("L2 norm", rounded(self.l2_norm, 8)),
            self.l2_error.map_or(String::new(), |error| row("L2 error", format_args!("{error:.3e}"))),
            range,
            after,
            "\n".to_owned(),
            results.iter().map(Measured::row).collect(),
        ];
        terminal::report(&fields, &rows.concat(), as_json)
    }

    /// Writes the least and the greatest value of a real scalar, or else the greatest length.
    fn range(&self) -> Result<String> {
        let Self { space, u, .. } = *self;
        let line = |name: &str, Extreme { value, point, .. }| {
            Measured { name: name.to_owned(), values: vec![value], is_complex: false, point: Some(point) }.row()
        };
        if space.components() > 1 || space.is_complex() {
            return Ok(line("greatest |u|", space.maximum(u, space.parse("norm(u)")?, None)?));
        }
        let value = space.parse("u")?;
        Ok(line("least u", space.minimum(u, &value, None)?) + &line("greatest u", space.maximum(u, &value, None)?))
    }
}

impl Measured {
    /// Returns a number, or a list of them. If they are complex, there is one of those for each part.
    pub fn json(&self) -> Value {
        let part =
            |first: usize, step: usize| match Vec::from_iter(self.values.iter().copied().skip(first).step_by(step)) {
                one if one.len() == 1 => Value::from(one[0]),
                list => list.into(),
            };
        if self.is_complex { json!({ "real": part(0, 2), "imag": part(1, 2) }) } else { part(0, 1) }
    }

    /// Writes a line of the plain report.
    fn row(&self) -> String {
        let list =
            |values: &[f64], digits| Vec::from_iter(values.iter().map(|&value| rounded(value, digits))).join(", ");
        let place = self.point.as_ref().map_or(String::new(), |point| {
            let noise = 1e-6 * point.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
            format!(" at ({})", list(&Vec::from_iter(point.iter().map(|&x| if x.abs() < noise { 0.0 } else { x })), 6))
        });
        let complex = |z: &[f64]| {
            format!("{} {} {} i", rounded(z[0], 8), if z[1] < 0.0 { '-' } else { '+' }, rounded(z[1].abs(), 8))
        };
        let values = if self.is_complex {
            Vec::from_iter(self.values.chunks(2).map(complex)).join(", ")
        } else {
            list(&self.values, 8)
        };
        row(&format!("{} ", self.name), values + &place)
    }
}
