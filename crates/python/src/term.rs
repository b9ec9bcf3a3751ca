//! Coefficients and terms.

use crate::call::{Result, compute, guarded, with_scalar};
use crate::expr::{Arguments, Rows, Trace, tensor};
use crate::space::Space;
use crate::vector::Vector;
use pyo3::prelude::*;
use sumfact::internal::Constructor;
use sumfact::{Flux, Tensor, internal::TERMS};
use sumfact_core::error;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Coefficient(pub sumfact::Coefficient);

#[pymethods]
impl Coefficient {
    /// `free` lists the entries that Dirichlet data leaves open. With a `space`, the formula can read its unknown.
    #[staticmethod]
    fn from_formula(trace: Option<&Trace>, rows: Rows<'_>, free: Vec<usize>, space: Option<&Space>) -> Result<Self> {
        fn write<'g>(at: Arguments<'g>, trace: Option<&Trace>, rows: &Rows<'_>, result: &mut Result<()>) -> Tensor<'g> {
            tensor(at, trace, rows).map_err(|error| *result = Err(error)).unwrap_or(at.point.identity(1))
        }
        guarded(|| {
            let mut result = Ok(());
            let coefficient = match space {
                Some(space) => with_scalar!(space.0.is_f32, T => {
                    sumfact::Coefficient::of_unknown(space.get::<T>()?, |point, u| {
                        write(Arguments { point, unknown: Some(u) }, trace, &rows, &mut result)
                    })
                }),
                None => sumfact::Coefficient::tensor(|point| {
                    write(Arguments { point, unknown: None }, trace, &rows, &mut result)
                }),
            };
            result.map(|()| Self(coefficient.leaving_free(&free)))
        })
    }

    fn flux(&self, space: &Space) -> Result<Self> {
        guarded(|| with_scalar!(space.0.is_f32, T => Ok(Self(sumfact::Coefficient::flux(space.get::<T>()?, &self.0)))))
    }

    fn by_region(&self) -> Self {
        Self(self.0.clone().by_region())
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
        let loads: [(_, Constructor); _] = [
            ("source", sumfact::Term::source),
            ("neumann", sumfact::Term::neumann),
            ("pressure", sumfact::Term::pressure),
        ];
        let (_, make) = TERMS
            .iter()
            .chain(&loads)
            .find(|term| term.0 == name)
            .ok_or(error!(Argument, "there is no term `{name}`"))?;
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
                sumfact::Term::custom_boundary(space.get::<T>()?, |point, u, _| {
                    sum(Arguments { point, unknown: Some(u) }, trace, &fluxes, &mut result)
                })
            } else {
                sumfact::Term::custom(space.get::<T>()?, |point, u| {
                    sum(Arguments { point, unknown: Some(u) }, trace, &fluxes, &mut result)
                })
            });
            result.map(|()| Self(term))
        })
    }

    fn on(&self, group: &str) -> Self {
        Self(self.0.clone().on(group))
    }
}
