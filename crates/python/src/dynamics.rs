//! Eigenvalues, time steps and series of files.

use crate::call::{AnyScalar, Result, choose, compute, with_scalar, without_gil};
use crate::expr::Parameter;
use crate::mesh::Mesh;
use crate::operator::{Operator, cloned};
use crate::solver::{Callbacks, Settings};
use crate::space::{Destination, Dirichlet, Fields, Space, write_fields};
use crate::term::{Coefficient, Term};
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use sumfact::internal::{ASSEMBLIES, PRECONDITIONERS};
use sumfact::{Eigensolver, Scalar, StepperBuilder};
use sumfact_core::lock;

/// Returns the modes, and the fields of the report. `wanted` is their number, and the value to search near.
#[pyfunction]
pub fn modes<'py>(
    py: Python<'py>,
    operators: (PyRef<'_, Operator>, PyRef<'_, Operator>),
    dirichlet: Option<&Dirichlet>,
    settings: Settings,
    wanted: (usize, Option<f64>),
    monitor: Option<Py<PyAny>>,
) -> Result<(Vec<Vector>, Bound<'py, PyDict>)> {
    let (a, m, mut callbacks) = (&*operators.0, &*operators.1, Callbacks::default());
    let preconditioner = choose("preconditioner", &settings.0, PRECONDITIONERS)?;
    callbacks.monitor = monitor;
    with_scalar!(a.inner.is_f32, T => {
        let modes = without_gil(py, || {
            let solver = Eigensolver::<T>::new(a.get()?, m.get()?).monitor(|k, residual| callbacks.call(k, residual));
            let solver = dirichlet.map(Dirichlet::get).transpose()?.into_iter().fold(solver, Eigensolver::dirichlet);
            let solver = wanted.1.into_iter().fold(solver, Eigensolver::near);
            let solver = settings.1.into_iter().fold(solver, Eigensolver::tolerance);
            Ok(solver.preconditioner(preconditioner).max_iterations(settings.2).attempt(wanted.0)?)
        });
        let (modes, fields) = (callbacks.raised.map_or(modes, |error| Err(error.into()))?, PyDict::new(py));
        fields.set_item("eigenvalues", modes.eigenvalues())?;
        fields.set_item("frequencies", modes.frequencies())?;
        fields.set_item("outcome", format!("{:?}", modes.outcome()))?;
        fields.set_item("_summary", modes.to_string())?;
        fields.set_item("iterations", modes.iterations())?;
        fields.set_item("residual", modes.residual())?;
        fields.set_item("preconditioner", modes.preconditioner().to_string())?;
        fields.set_item("notices", modes.notices())?;
        Ok((modes.into_vectors().into_iter().map(Vector::from).collect(), fields))
    })
}

/// A stepper, in a mutex only because it is not `Sync`.
#[pyclass(frozen, module = "sumfact._native")]
pub struct Stepper(AnyScalar);

impl Stepper {
    fn get<T: Scalar>(&self) -> Result<MutexGuard<'_, sumfact::Stepper<T>>> {
        self.0.get::<Mutex<sumfact::Stepper<T>>>().map(lock)
    }
}

type Pair<'py, V> = (Option<PyRef<'py, V>>, Option<PyRef<'py, V>>);

/// The time, the end, the step, the tolerance, the preconditioner and the assembly.
type StepSettings<'py> = (Option<PyRef<'py, Parameter>>, f64, Option<f64>, Option<f64>, String, String);

#[pymethods]
impl Stepper {
    /// `sides` are the terms and the loads, `masses` the capacity and the density, and `initial` u and u̇.
    #[new]
    fn new(
        py: Python<'_>,
        space: &Space,
        sides: (Vec<PyRef<'_, Term>>, Vec<PyRef<'_, Term>>),
        masses: Pair<'_, Coefficient>,
        dirichlet: Option<&Dirichlet>,
        initial: Pair<'_, Vector>,
        settings: StepSettings<'_>,
    ) -> Result<Self> {
        let [terms, loads] = [sides.0, sides.1].map(|terms| cloned(&terms));
        let [capacity, density] = [&masses.0, &masses.1].map(|c| c.as_ref().map(|c| &c.0));
        let ((time, end, step, tolerance, preconditioner, assembly), initial) =
            (settings, [initial.0.as_deref(), initial.1.as_deref()]);
        let (time, preconditioner) =
            (time.as_ref().map(|it| &it.0), choose("preconditioner", &preconditioner, PRECONDITIONERS)?);
        let assembly = choose("assembly", &assembly, ASSEMBLIES)?;
        compute!(py, space.0.is_f32, T => {
            let space = space.get::<T>()?;
            let mut builder = sumfact::Stepper::builder(space, terms).preconditioner(preconditioner);
            builder = time.into_iter().fold(builder, StepperBuilder::time);
            for load in loads {
                builder = builder.load(space.tracked_load(load)?);
            }
            for (vector, set) in initial.into_iter().zip([StepperBuilder::initial, StepperBuilder::initial_velocity]) {
                if let Some(vector) = vector {
                    builder = set(builder, vector.get::<T>()?.try_clone()?);
                }
            }
            builder = capacity.into_iter().fold(builder, StepperBuilder::capacity);
            builder = density.into_iter().fold(builder, StepperBuilder::density);
            builder = dirichlet.map(Dirichlet::get).transpose()?.into_iter().fold(builder, StepperBuilder::dirichlet);
            builder = step.into_iter().fold(builder, StepperBuilder::step);
            builder = tolerance.into_iter().fold(builder, StepperBuilder::tolerance);
            Ok(Self(AnyScalar::new::<T>(Mutex::new(builder.assembly(assembly).until(end)?))))
        })
    }

    /// Returns whether a step was taken, and the message if none could be.
    fn advance(&self, py: Python<'_>) -> Result<(bool, Option<String>)> {
        compute!(py, self.0.is_f32, T => match self.get::<T>()?.advance() {
            Err(error) if error.kind() == sumfact::ErrorKind::Solver => Ok((false, Some(error.to_string()))),
            advanced => Ok((advanced?, None)),
        })
    }

    /// Returns the time, the steps, the rejected steps, the iterations and the notices.
    fn describe(&self, py: Python<'_>) -> Result<(f64, usize, usize, usize, Vec<String>)> {
        compute!(py, self.0.is_f32, T => {
            self.get::<T>().map(|it| (it.time(), it.steps(), it.rejected_steps(), it.iterations(), it.notices().to_vec()))
        })
    }

    fn vector(&self, py: Python<'_>, which: &str) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(Vector::from(match which {
            "solution" => self.get::<T>()?.solution().try_clone(),
            "velocity" => self.get::<T>()?.velocity().try_clone(),
            _ => self.get::<T>()?.residual(),
        }?)))
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Series(Mutex<sumfact::Series>);

#[pymethods]
impl Series {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, mesh: &Mesh) -> Result<Self> {
        without_gil(py, || Ok(Self(sumfact::Series::new(path, &mesh.0)?.into())))
    }

    fn write(&self, py: Python<'_>, time: f64, fields: Fields<'_>) -> Result<()> {
        write_fields(py, &fields, Destination::Frame(&self.0, time))
    }
}
