//! Coefficients and terms. Python records a formula as a list of steps, which is played back into the library's tracer.

use crate::call::{Outcome, guarded, typed};
use crate::space::{Field, Space};
use crate::vector::Vector;
use pyo3::prelude::*;
use sumfact::{Expr, Flux, Point, Sample, Tensor};
use sumfact_core::error;
use sumfact_core::expr::Op;

/// A name, some integers, and what is read. An operation's integers are earlier steps, and a reading's are its row and
/// column.
type Step<'py> = (String, Vec<usize>, Bound<'py, PyAny>);

/// The steps that give the entries of a tensor, row by row.
type Rows = Vec<Vec<usize>>;

pub fn pick<'g>(p: Point<'g>, sample: Sample<'g>, quantity: &str) -> Tensor<'g> {
    match quantity {
        "value" => p.vector([sample.value()]),
        "vector" => sample.vector(),
        "gradient" => sample.gradient(),
        "curl" => sample.curl(),
        _ => p.vector([sample.divergence()]),
    }
}

/// Returns the expression of every step.
fn play<'g>(steps: &[Step<'_>], p: Point<'g>, unknown: Option<Sample<'g>>) -> Outcome<Vec<Expr<'g>>> {
    let mut done = Vec::new();
    for (name, at, read) in steps {
        let op = Op::ALL.iter().find(|op| op.name() == name && op.arity() == at.len());
        let expr = match (op, &name[..]) {
            (Some(op), _) => op.apply(&at.iter().map(|&step| done[step]).collect::<Vec<_>>()),
            (_, "position") => [p.x, p.y, p.z][at[0]],
            (_, "number") => read.extract::<f64>()?.into(),
            (_, "parameter") => p.parameter(&read.cast::<Parameter>().map_err(PyErr::from)?.get().0),
            (_, "coefficient") => {
                p.tensor(&read.cast::<Coefficient>().map_err(PyErr::from)?.get().0).entry(at[0], at[1])
            }
            _ => {
                let sample = match read.cast::<Field>().map(Bound::get) {
                    Ok(Field(field)) => typed!(field.single, T => p.field::<T>(field.get()?)),
                    Err(_) => unknown.ok_or_else(|| {
                        error!(Argument, "a coefficient reads the unknown of a custom term; use a Field instead")
                    })?,
                };
                pick(p, sample, name).entry(at[0], at[1])
            }
        };
        done.push(expr);
    }
    Ok(done)
}

fn tensor<'g>(p: Point<'g>, done: &[Expr<'g>], rows: &Rows) -> Tensor<'g> {
    p.matrix(rows.iter().map(|row| row.iter().map(|&step| done[step])))
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Parameter(sumfact::Parameter);

#[pymethods]
impl Parameter {
    #[new]
    fn new(value: f64) -> Self {
        Self(sumfact::Parameter::new(value))
    }

    fn get(&self) -> f64 {
        self.0.get()
    }

    fn set(&self, value: f64) {
        self.0.set(value);
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Coefficient(pub sumfact::Coefficient);

#[pymethods]
impl Coefficient {
    #[staticmethod]
    fn trace(steps: Vec<Step<'_>>, rows: Rows, free: Vec<usize>) -> Outcome<Self> {
        guarded(|| {
            let mut outcome = Ok(());
            let coefficient = sumfact::Coefficient::tensor(|p| {
                let done = play(&steps, p, None).map_err(|failure| outcome = Err(failure));
                done.map_or_else(|()| p.identity(1), |done| tensor(p, &done, &rows))
            });
            outcome.map(|()| Self(sumfact::internal::leaving_free(coefficient, &free)))
        })
    }

    #[staticmethod]
    fn parse(text: &str, constants: Vec<(String, f64)>) -> Outcome<Self> {
        let constants: Vec<_> = constants.iter().map(|(name, value)| (&name[..], *value)).collect();
        guarded(|| Ok(Self(sumfact::Coefficient::parse(text, &constants)?)))
    }

    #[staticmethod]
    fn piecewise(pieces: Vec<(Option<String>, Option<PyRef<'_, Self>>)>) -> Self {
        Self(pieces.iter().fold(sumfact::Coefficient::piecewise(), |whole, piece| match piece {
            (Some(group), Some(value)) => whole.on(group, &value.0),
            (Some(group), None) => whole.except(group),
            (None, Some(value)) => whole.elsewhere(&value.0),
            (None, None) => whole,
        }))
    }

    #[staticmethod]
    fn from_points(py: Python<'_>, space: &Space, values: &Vector, rows: usize, columns: usize) -> Outcome<Self> {
        crate::call::released(py, || {
            typed!(values.single(), T => {
                Ok(Self(sumfact::Coefficient::from_points(space.of()?, values.of::<T>()?.try_clone()?, rows, columns)))
            })
        })
    }

    fn shape(&self) -> Outcome<(usize, usize)> {
        let mut shape = (1, 1);
        guarded(|| {
            sumfact::Coefficient::tensor(|p| {
                let tensor = p.tensor(&self.0);
                shape = (tensor.rows(), tensor.columns());
                tensor
            });
            Ok(shape)
        })
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Term(pub sumfact::Term);

#[pymethods]
impl Term {
    #[staticmethod]
    fn named(kind: &str, coefficient: &Coefficient) -> Self {
        let make: fn(sumfact::Coefficient) -> sumfact::Term = match kind {
            "mass" => sumfact::Term::mass,
            "diffusion" => sumfact::Term::diffusion,
            "convection" => sumfact::Term::convection,
            "curl_curl" => sumfact::Term::curl_curl,
            "div_div" => sumfact::Term::div_div,
            "elasticity" => sumfact::Term::elasticity,
            _ => sumfact::Term::robin,
        };
        Self(make(coefficient.0.clone()))
    }

    #[staticmethod]
    fn custom(space: &Space, steps: Vec<Step<'_>>, fluxes: Vec<(String, Rows)>) -> Outcome<Self> {
        fn flux<'g>(p: Point<'g>, done: &[Expr<'g>], (quantity, rows): &(String, Rows)) -> Flux<'g> {
            match (&quantity[..], tensor(p, done, rows)) {
                ("gradient", f) => Flux::gradient(f),
                ("curl", f) => Flux::curl(f),
                ("divergence", f) => Flux::divergence(f.at(0)),
                (_, f) => Flux::vector(f),
            }
        }
        guarded(|| {
            let mut outcome = Ok(());
            let term = typed!(space.0.single, T => sumfact::Term::custom(space.of::<T>()?, |p, u| {
                let done = play(&steps, p, Some(u)).map_err(|failure| outcome = Err(failure)).ok();
                let sum = done.and_then(|done| fluxes.iter().map(|part| flux(p, &done, part)).reduce(|a, b| a + b));
                sum.unwrap_or_else(|| Flux::value(0.0))
            }));
            outcome.map(|()| Self(term))
        })
    }
}
