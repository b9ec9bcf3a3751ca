//! Linear operators and nonlinear residuals.

use crate::call::{AnyScalar, Result, choose, compute, with_scalar};
use crate::solver::extend_lifetime;
use crate::space::Space;
use crate::term::Term;
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::borrow::Borrow;
use sumfact::{Scalar, internal::ASSEMBLIES};

/// An operator that is owned, or the Jacobian that a [`Nonlinear`] lends.
type OperatorRef<T> = Box<dyn Borrow<sumfact::Operator<T>> + Send + Sync>;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Operator {
    pub inner: AnyScalar,
    /// What `inner` borrows from, which is dropped after it.
    _problem: Option<Py<Nonlinear>>,
}

impl Operator {
    fn owning<T: Scalar>(operator: sumfact::Operator<T>) -> Self {
        Self { inner: AnyScalar::new::<T>(Box::new(operator) as OperatorRef<T>), _problem: None }
    }

    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Operator<T>> {
        self.inner.get::<OperatorRef<T>>().map(|inner| (**inner).borrow())
    }
}

pub fn cloned(terms: &[PyRef<'_, Term>]) -> Vec<sumfact::Term> {
    terms.iter().map(|term| term.0.clone()).collect()
}

#[pymethods]
impl Operator {
    #[staticmethod]
    fn bilinear(
        py: Python<'_>,
        trial: &Space,
        test: &Space,
        terms: Vec<PyRef<'_, Term>>,
        assembly: &str,
    ) -> Result<Self> {
        let (assembly, terms) = (choose("assembly", assembly, ASSEMBLIES)?, cloned(&terms));
        compute!(py, trial.0.is_f32, T => {
            let builder = sumfact::Operator::<T>::builder(trial.get()?, terms).test_space(test.get()?);
            Ok(Self::owning(builder.assembly(assembly).build()?))
        })
    }

    #[staticmethod]
    fn map(py: Python<'_>, kind: &str, source: &Space, target: &Space) -> Result<Self> {
        compute!(py, source.0.is_f32, T => Ok(Self::owning::<T>(match kind {
            "values" => sumfact::Operator::values(source.get()?),
            "gradients" => sumfact::Operator::gradients(source.get()?),
            "curls" => sumfact::Operator::curls(source.get()?),
            "divergences" => sumfact::Operator::divergences(source.get()?),
            "interpolation" => sumfact::Operator::interpolation(source.get()?, target.get()?),
            _ => sumfact::Operator::derivative(source.get()?, target.get()?),
        }?)))
    }

    /// Returns the rows, the columns, whether it is symmetric, and the assembly.
    fn describe(&self) -> Result<(usize, usize, bool, String)> {
        with_scalar!(self.inner.is_f32, T => {
            self.get::<T>().map(|a| (a.rows(), a.columns(), a.is_symmetric(), a.assembly().to_string()))
        })
    }

    fn apply(&self, py: Python<'_>, x: &Vector, y: &mut Vector, transposed: bool, add: bool) -> Result<()> {
        compute!(py, self.inner.is_f32, T => {
            let (a, x, y) = (self.get::<T>()?, x.get()?, y.get_mut()?);
            Ok(match (transposed, add) {
                (false, false) => a.apply(x, y),
                (false, true) => a.apply_add(x, y),
                (true, false) => a.apply_transposed(x, y),
                (true, true) => a.apply_transposed_add(x, y),
            }?)
        })
    }

    fn form(&self, py: Python<'_>, u: &Vector, v: &Vector) -> Result<f64> {
        compute!(py, self.inner.is_f32, T => Ok(self.get::<T>()?.form(u.get::<T>()?, v.get::<T>()?)?))
    }

    fn diagonal(&self, py: Python<'_>) -> Result<Vector> {
        compute!(py, self.inner.is_f32, T => Ok(self.get::<T>()?.diagonal()?.into()))
    }

    /// Returns the bytes of the values (`f64`), the columns and the rows' starts (both `usize`).
    fn to_sparse<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyByteArray>>> {
        use bytemuck::cast_slice;
        let matrix = compute!(py, self.inner.is_f32, T => Ok(self.get::<T>()?.to_sparse()?))?;
        let columns: Vec<_> = matrix.column_indices().collect();
        let parts = [cast_slice(matrix.values()), cast_slice(&columns), cast_slice(matrix.row_starts())];
        let copy = |bytes: &[u8]| {
            PyByteArray::new_with(py, bytes.len(), |to| {
                to.copy_from_slice(bytes);
                Ok(())
            })
        };
        Ok(parts.into_iter().map(copy).collect::<PyResult<_>>()?)
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Nonlinear(pub AnyScalar);

impl Nonlinear {
    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Nonlinear<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Nonlinear {
    #[new]
    fn new(py: Python<'_>, space: &Space, terms: Vec<PyRef<'_, Term>>, assembly: &str) -> Result<Self> {
        let (assembly, terms) = (choose("assembly", assembly, ASSEMBLIES)?, cloned(&terms));
        compute!(py, space.0.is_f32, T => {
            Ok(Self(AnyScalar::new::<T>(sumfact::Nonlinear::<T>::with_assembly(space.get()?, terms, assembly)?)))
        })
    }

    fn residual(&self, py: Python<'_>, u: &Vector, r: &mut Vector) -> Result<()> {
        compute!(py, self.0.is_f32, T => Ok(self.get::<T>()?.residual(u.get()?, r.get_mut()?)?))
    }

    #[allow(unsafe_code)]
    fn jacobian(slf: Py<Self>, py: Python<'_>, u: &Vector) -> Result<Operator> {
        let inner = compute!(py, slf.get().0.is_f32, T => {
            let jacobian = slf.get().get::<T>()?.jacobian(u.get()?)?;
            // SAFETY: the operator below holds the problem, and drops it after the reference.
            Ok(AnyScalar::new::<T>(Box::new(unsafe { extend_lifetime(jacobian) }) as OperatorRef<T>))
        })?;
        Ok(Operator { inner, _problem: Some(slf) })
    }
}
