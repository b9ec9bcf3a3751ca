//! Linear and nonlinear solves, which Python can watch and interrupt.
//!
//! The library's solvers borrow their operators. Here a solver holds those Python objects instead, which are frozen:
//! what is inside them neither moves nor changes while they live.

#![allow(unsafe_code)]

use crate::call::{AnyScalar, Result, choose, compute, with_scalar};
use crate::operator::{Nonlinear, Operator};
use crate::space::Dirichlet;
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use sumfact::{LinearMap, Newton, Scalar, internal::PRECONDITIONERS};
use sumfact_core::{error, lock};

/// Taking the GIL can mean waiting for another thread, so signals are looked for only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Lengthens a borrow from a frozen Python object.
///
/// # Safety
/// Whatever stores the result must hold that object too, and drop it last.
pub unsafe fn extend_lifetime<V>(value: &V) -> &'static V {
    // SAFETY: the caller keeps the value alive and in place.
    unsafe { &*std::ptr::from_ref(value) }
}

/// What a solve calls in Python between iterations, and the exception that stopped it, if any.
#[derive(Default)]
pub struct Callbacks {
    pub monitor: Option<Py<PyAny>>,
    last_check: Option<Instant>,
    pub raised: Option<PyErr>,
}

impl Callbacks {
    /// Serves as the monitor of a solver.
    pub fn call(&mut self, iteration: usize, residual: f64) -> ControlFlow<()> {
        if self.should_stop(iteration, residual) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Runs the signal handlers and the monitor, and says whether to stop.
    fn should_stop(&mut self, iteration: usize, residual: f64) -> bool {
        if self.monitor.is_none() && self.last_check.get_or_insert_with(Instant::now).elapsed() < SIGNAL_INTERVAL {
            return false;
        }
        let answer = Python::try_attach(|py| {
            py.check_signals()?;
            let answer = self.monitor.as_ref().map(|monitor| monitor.call1(py, (iteration, residual))).transpose()?;
            // Only a boolean counts, since a monitor may well return what its logging returned.
            Ok(answer.is_some_and(|answer| answer.extract(py).unwrap_or(false)))
        });
        self.last_check = Some(Instant::now());
        answer.unwrap_or(Ok(true)).map_err(|error| self.raised = Some(error)).unwrap_or(true)
    }
}

/// A preconditioner that is a Python function from one vector to another.
struct Supplied(Py<PyAny>, Arc<Mutex<Callbacks>>);

impl<T: Scalar> LinearMap<T> for Supplied {
    fn apply_to(&mut self, r: &sumfact::Vector<T>, z: &mut sumfact::Vector<T>) -> sumfact::Result<()> {
        let r = Vector::from(r.try_clone()?);
        let call = |py: Python<'_>| -> Result<()> {
            let result = self.0.bind(py).call1((r,))?;
            Ok(z.copy_from(result.extract::<PyRef<'_, Vector>>().map_err(PyErr::from)?.get::<T>()?)?)
        };
        Python::attach(call).map_err(|raised| {
            lock(&self.1).raised = Some(raised.into());
            error!(Solver, "the preconditioner raised an exception")
        })
    }
}

type Linear<T> = Mutex<sumfact::Solver<'static, T>>;

#[pyclass(module = "sumfact._native")]
pub struct Solver {
    /// A linear solver or Newton, in a mutex only because they are not `Sync`.
    inner: AnyScalar,
    is_linear: bool,
    callbacks: Arc<Mutex<Callbacks>>,
    /// What `inner` borrows from, which is dropped after it.
    _owners: Vec<Py<PyAny>>,
}

/// The preconditioner, the tolerance and the limit of iterations.
pub type Settings = (String, Option<f64>, usize);

#[pymethods]
impl Solver {
    #[staticmethod]
    fn linear(
        py: Python<'_>,
        a: Py<Operator>,
        approximation: Option<Py<Operator>>,
        inverse: Option<Py<PyAny>>,
        dirichlet: Option<&Dirichlet>,
        settings: Settings,
    ) -> Result<Self> {
        let callbacks = Arc::<Mutex<Callbacks>>::default();
        let shared = callbacks.clone();
        let monitor = move |k, residual| lock(&shared).call(k, residual);
        let preconditioner = choose("preconditioner", &settings.0, PRECONDITIONERS)?;
        let inverse = inverse.map(|function| Supplied(function, callbacks.clone()));
        let inner = compute!(py, a.get().inner.is_f32, T => {
            // SAFETY: both operators go into `_owners`.
            let borrow = |operator: &Py<Operator>| operator.get().get::<T>().map(|it| unsafe { extend_lifetime(it) });
            let mut builder = sumfact::Solver::builder(borrow(&a)?).monitor(monitor);
            builder = builder.preconditioner(preconditioner).max_iterations(settings.2);
            if let Some(tolerance) = settings.1 {
                builder = builder.tolerance(tolerance);
            }
            if let Some(approximation) = &approximation {
                builder = builder.approximation(borrow(approximation)?);
            }
            if let Some(dirichlet) = dirichlet {
                builder = builder.dirichlet(dirichlet.get()?);
            }
            if let Some(inverse) = inverse {
                builder = builder.custom_preconditioner(inverse);
            }
            Ok(AnyScalar::new::<T>(Linear::<T>::new(builder.build()?)))
        });
        let inner = lock(&callbacks).raised.take().map_or(inner, |raised| Err(raised.into()))?;
        let _owners = approximation.into_iter().chain([a]).map(Py::into_any).collect();
        Ok(Self { inner, is_linear: true, callbacks, _owners })
    }

    #[staticmethod]
    fn newton(problem: Py<Nonlinear>, dirichlet: Option<&Dirichlet>, settings: Settings) -> Result<Self> {
        let callbacks = Arc::<Mutex<Callbacks>>::default();
        let shared = callbacks.clone();
        let preconditioner = choose("preconditioner", &settings.0, PRECONDITIONERS)?;
        let inner = with_scalar!(problem.get().0.is_f32, T => {
            let borrowed = problem.get().get::<T>()?;
            // SAFETY: the problem goes into `_owners`.
            let mut newton = Newton::new(unsafe { extend_lifetime(borrowed) });
            newton = newton.stop_when(move || lock(&shared).should_stop(0, 0.0));
            newton = newton.preconditioner(preconditioner).max_iterations(settings.2);
            if let Some(tolerance) = settings.1 {
                newton = newton.tolerance(tolerance);
            }
            if let Some(dirichlet) = dirichlet {
                newton = newton.dirichlet(dirichlet.get()?);
            }
            AnyScalar::new::<T>(Mutex::new(newton))
        });
        Ok(Self { inner, is_linear: false, callbacks, _owners: vec![problem.into_any()] })
    }

    /// Returns the fields of the report.
    fn attempt<'py>(
        &mut self,
        py: Python<'py>,
        b: &Vector,
        u: &mut Vector,
        monitor: Option<Py<PyAny>>,
    ) -> Result<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        macro_rules! fields {
            ($($name:ident = $value:expr),+) => {{ $(fields.set_item(stringify!($name), $value)?;)+ }};
        }
        lock(&self.callbacks).monitor = monitor;
        let inner = &self.inner;
        if self.is_linear {
            let report = self.unless_raised(compute!(py, inner.is_f32, T => {
                Ok(lock(inner.get::<Linear<T>>()?).attempt(b.get()?, u.get_mut()?)?)
            }))?;
            fields!(outcome = format!("{:?}", report.outcome()), _summary = report.to_string());
            fields!(iterations = report.iterations(), residual = report.residual(), tolerance = report.tolerance());
            fields!(method = report.method().to_string(), notices = report.notices());
            fields!(preconditioner = report.preconditioner().to_string(), error_estimate = report.error_estimate());
        } else {
            let report = self.unless_raised(compute!(py, inner.is_f32, T => {
                Ok(lock(inner.get::<Mutex<Newton<T>>>()?).attempt(b.get()?, u.get_mut()?)?)
            }))?;
            fields!(outcome = format!("{:?}", report.outcome()), _summary = report.to_string());
            fields!(iterations = report.iterations(), linear_iterations = report.linear_iterations());
            fields!(residuals = report.residuals());
        }
        Ok(fields)
    }
}

impl Solver {
    /// Clears the callbacks. Returns the exception that one of them raised, or else the `result`.
    fn unless_raised<R>(&self, result: Result<R>) -> Result<R> {
        let callbacks = std::mem::take(&mut *lock(&self.callbacks));
        callbacks.raised.map_or(result, |error| Err(error.into()))
    }
}
