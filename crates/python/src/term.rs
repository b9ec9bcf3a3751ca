//! Coefficients and terms.

use crate::call::{Result, compute, guarded, with_scalar};
use crate::expr::{Arguments, Rows, Trace, tensor};
use crate::space::Space;
use crate::vector::Vector;
use pyo3::prelude::*;
use sumfact::{Flux, internal::TERMS};
use sumfact_core::error;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Coefficient(pub sumfact::Coefficient);

#[pymethods]
impl Coefficient {
    /// `free` lists the entries that Dirichlet data leaves open.
    #[staticmethod]
    fn from_formula(trace: Option<&Trace>, rows: Rows<'_>, free: Vec<usize>) -> Result<Self> {
        guarded(|| {
            let mut result = Ok(());
            let coefficient = sumfact::Coefficient::tensor(|point| {
                let at = Arguments { point, unknown: None, normal: None };
                tensor(at, trace, &rows).map_err(|error| result = Err(error)).unwrap_or(point.identity(1))
            });
            result.map(|()| Self(coefficient.leaving_free(&free)))
        })
    }

    #[staticmethod]
    fn parse(text: &str, constants: Vec<(String, f64)>) -> Result<Self> {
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
    fn from_points(py: Python<'_>, space: &Space, values: &Vector, rows: usize, columns: usize) -> Result<Self> {
        compute!(py, values.is_f32(), T => {
            Ok(Self(sumfact::Coefficient::from_points(space.get()?, values.get::<T>()?.try_clone()?, rows, columns)))
        })
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Term(pub sumfact::Term);

#[pymethods]
impl Term {
    #[staticmethod]
    fn built_in(name: &str, coefficient: &Coefficient) -> Result<Self> {
        let (_, make) =
            TERMS.iter().find(|term| term.0 == name).ok_or(error!(Argument, "there is no term `{name}`"))?;
        Ok(Self(make(coefficient.0.clone())))
    }

    /// Each flux is the name of a constructor of [`Flux`], and its argument.
    #[staticmethod]
    fn custom(space: &Space, on_boundary: bool, trace: &Trace, fluxes: Vec<(String, Rows<'_>)>) -> Result<Self> {
        fn sum<'g>(
            at: Arguments<'g>,
            trace: &Trace,
            fluxes: &[(String, Rows<'_>)],
            result: &mut Result<()>,
        ) -> Flux<'g> {
            let fluxes = fluxes.iter().filter_map(|(name, rows)| {
                let f = tensor(at, Some(trace), rows).map_err(|error| *result = Err(error)).ok()?;
                Some(match &name[..] {
                    "gradient" => Flux::gradient(f),
                    "curl" => Flux::curl(f),
                    "divergence" => Flux::divergence(f.at(0)),
                    _ => Flux::vector(f),
                })
            });
            fluxes.reduce(|a, b| a + b).unwrap_or(Flux::value(0.0))
        }
        guarded(|| {
            let mut result = Ok(());
            let term = with_scalar!(space.0.is_f32, T => if on_boundary {
                sumfact::Term::custom_boundary(space.get::<T>()?, |point, u, n| {
                    sum(Arguments { point, unknown: Some(u), normal: Some(n) }, trace, &fluxes, &mut result)
                })
            } else {
                sumfact::Term::custom(space.get::<T>()?, |point, u| {
                    sum(Arguments { point, unknown: Some(u), normal: None }, trace, &fluxes, &mut result)
                })
            });
            result.map(|()| Self(term))
        })
    }

    fn on(&self, group: &str) -> Self {
        Self(self.0.clone().on(group))
    }
}
