//! Linear operators and nonlinear residuals.

use crate::call::{Erased, Outcome, choose, released, typed};
use crate::formula::Term;
use crate::solver::kept;
use crate::space::Space;
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use std::borrow::Borrow;
use sumfact::{Assembly, Scalar};

/// An operator of its own, or the Jacobian inside a problem.
type Held<T> = Box<dyn Borrow<sumfact::Operator<T>> + Send + Sync>;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Operator {
    pub held: Erased,
    /// What `held` borrows from, which is dropped after it.
    _problem: Option<Py<Nonlinear>>,
}

impl Operator {
    fn own<T: Scalar>(operator: sumfact::Operator<T>) -> Self {
        Self { held: Erased::new::<T>(Box::new(operator) as Held<T>), _problem: None }
    }

    pub fn of<T: Scalar>(&self) -> Outcome<&sumfact::Operator<T>> {
        self.held.get::<Held<T>>().map(|held| (**held).borrow())
    }
}

fn cloned(terms: &[PyRef<'_, Term>]) -> Vec<sumfact::Term> {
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
    ) -> Outcome<Self> {
        let choices = [Assembly::Auto, Assembly::Partial, Assembly::Element, Assembly::None];
        let (assembly, terms) = (choose("assembly", assembly, &choices)?, cloned(&terms));
        released(py, || {
            typed!(trial.0.single, T => {
                let builder = sumfact::Operator::<T>::builder(trial.of()?, terms).test_space(test.of()?);
                Ok(Self::own(builder.assembly(assembly).build()?))
            })
        })
    }

    #[staticmethod]
    fn map(py: Python<'_>, kind: &str, source: &Space, target: &Space) -> Outcome<Self> {
        released(py, || {
            typed!(source.0.single, T => Ok(Self::own::<T>(match kind {
                "values" => sumfact::Operator::values(source.of()?),
                "gradients" => sumfact::Operator::gradients(source.of()?),
                "curls" => sumfact::Operator::curls(source.of()?),
                "divergences" => sumfact::Operator::divergences(source.of()?),
                "interpolation" => sumfact::Operator::interpolation(source.of()?, target.of()?),
                _ => sumfact::Operator::derivative(source.of()?, target.of()?),
            }?)))
        })
    }

    /// Returns the rows, the columns, whether it is symmetric, and the assembly.
    fn describe(&self) -> Outcome<(usize, usize, bool, String)> {
        typed!(self.held.single, T => {
            self.of::<T>().map(|a| (a.rows(), a.columns(), a.is_symmetric(), a.assembly().to_string()))
        })
    }

    fn apply(&self, py: Python<'_>, x: &Vector, y: &mut Vector, transposed: bool, add: bool) -> Outcome<()> {
        released(py, || {
            typed!(self.held.single, T => {
                let (a, x, y) = (self.of::<T>()?, x.of()?, y.of_mut()?);
                Ok(match (transposed, add) {
                    (false, false) => a.apply(x, y),
                    (false, true) => a.apply_add(x, y),
                    (true, false) => a.apply_transposed(x, y),
                    (true, true) => a.apply_transposed_add(x, y),
                }?)
            })
        })
    }

    fn form(&self, py: Python<'_>, u: &Vector, v: &Vector) -> Outcome<f64> {
        released(py, || typed!(self.held.single, T => Ok(self.of::<T>()?.form(u.of::<T>()?, v.of::<T>()?)?)))
    }

    fn diagonal(&self, py: Python<'_>) -> Outcome<Vector> {
        released(py, || typed!(self.held.single, T => Ok(self.of::<T>()?.diagonal()?.into())))
    }

    /// Returns the bytes of the values (`f64`), the columns and the rows' starts (both `usize`).
    fn to_sparse<'py>(&self, py: Python<'py>) -> Outcome<Vec<Bound<'py, PyByteArray>>> {
        use bytemuck::cast_slice;
        let matrix = released(py, || typed!(self.held.single, T => Ok(self.of::<T>()?.to_sparse()?)))?;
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
pub struct Nonlinear(pub Erased);

impl Nonlinear {
    pub fn of<T: Scalar>(&self) -> Outcome<&sumfact::Nonlinear<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Nonlinear {
    #[new]
    fn new(py: Python<'_>, space: &Space, terms: Vec<PyRef<'_, Term>>) -> Outcome<Self> {
        let terms = cloned(&terms);
        released(
            py,
            || typed!(space.0.single, T => Ok(Self(Erased::new::<T>(sumfact::Nonlinear::<T>::new(space.of()?, terms)?)))),
        )
    }

    fn residual(&self, py: Python<'_>, u: &Vector, r: &mut Vector) -> Outcome<()> {
        released(py, || typed!(self.0.single, T => Ok(self.of::<T>()?.residual(u.of()?, r.of_mut()?)?)))
    }

    #[allow(unsafe_code)]
    fn jacobian(slf: Py<Self>, py: Python<'_>, u: &Vector) -> Outcome<Operator> {
        let held = released(py, || {
            typed!(slf.get().0.single, T => {
                let jacobian = slf.get().of::<T>()?.jacobian(u.of()?)?;
                // SAFETY: the operator below holds the problem, and drops it after the reference.
                Ok(Erased::new::<T>(Box::new(unsafe { kept(jacobian) }) as Held<T>))
            })
        })?;
        Ok(Operator { held, _problem: Some(slf) })
    }
}
