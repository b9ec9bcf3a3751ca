//! Linear and nonlinear solves, which Python can watch and interrupt.
//!
//! The library's solvers borrow their operators. Here a solver holds those Python objects instead, which are frozen:
//! what is inside them neither moves nor changes while they live.

#![allow(unsafe_code)]

use crate::call::{Erased, Outcome, choose, released, typed};
use crate::operator::{Nonlinear, Operator};
use crate::space::Dirichlet;
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use sumfact::{Newton, Preconditioner};

/// Taking the interpreter's lock can mean waiting for another thread, so signals are looked for only this often.
const PATIENCE: Duration = Duration::from_millis(50);

/// Lengthens a borrow from a frozen Python object.
///
/// # Safety
/// Whatever stores the result must hold that object too, and drop it last.
pub unsafe fn kept<V>(value: &V) -> &'static V {
    // SAFETY: the caller keeps the value alive and in place.
    unsafe { &*std::ptr::from_ref(value) }
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Python's side of the solve under way.
#[derive(Default)]
struct Watch {
    monitor: Option<Py<PyAny>>,
    looked: Option<Instant>,
    raised: Option<PyErr>,
}

impl Watch {
    /// Runs the signal handlers and the monitor, and says whether to stop.
    fn stops(&mut self, iteration: usize, residual: f64) -> bool {
        if self.monitor.is_none() && self.looked.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            return false;
        }
        let answer = Python::try_attach(|py| {
            py.check_signals()?;
            let answer = self.monitor.as_ref().map(|monitor| monitor.call1(py, (iteration, residual))).transpose()?;
            // Only a boolean counts, since a monitor may well return what its logging returned.
            Ok(answer.is_some_and(|answer| answer.extract(py).unwrap_or(false)))
        });
        self.looked = Some(Instant::now());
        answer.unwrap_or(Ok(true)).map_err(|error| self.raised = Some(error)).unwrap_or(true)
    }
}

type Linear<T> = Mutex<sumfact::Solver<'static, T>>;

#[pyclass(module = "sumfact._native")]
pub struct Solver {
    /// A linear solver or Newton, in a mutex only because they are not `Sync`.
    inner: Erased,
    is_linear: bool,
    watch: Arc<Mutex<Watch>>,
    /// What `inner` borrows from, which is dropped after it.
    _owners: Vec<Py<PyAny>>,
}

/// The preconditioner, the tolerance and the limit of iterations.
type Settings = (String, Option<f64>, usize);

fn preconditioner(name: &str) -> Outcome<Preconditioner> {
    use Preconditioner::{Auto, Jacobi, Multigrid};
    choose("preconditioner", name, &[Auto, Preconditioner::None, Jacobi, Multigrid])
}

#[pymethods]
impl Solver {
    #[staticmethod]
    fn linear(
        py: Python<'_>,
        a: Py<Operator>,
        approximation: Option<Py<Operator>>,
        dirichlet: Option<&Dirichlet>,
        settings: Settings,
    ) -> Outcome<Self> {
        let watch = Arc::<Mutex<Watch>>::default();
        let seen = watch.clone();
        let monitor = move |k, residual| {
            if lock(&seen).stops(k, residual) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let inner = released(py, || {
            typed!(a.get().held.single, T => {
                // SAFETY: both operators go into `_owners`.
                let borrow = |operator: &Py<Operator>| operator.get().of::<T>().map(|it| unsafe { kept(it) });
                let mut builder = sumfact::Solver::builder(borrow(&a)?).monitor(monitor);
                builder = builder.preconditioner(preconditioner(&settings.0)?).max_iterations(settings.2);
                if let Some(tolerance) = settings.1 {
                    builder = builder.tolerance(tolerance);
                }
                if let Some(approximation) = &approximation {
                    builder = builder.approximation(borrow(approximation)?);
                }
                if let Some(dirichlet) = dirichlet {
                    builder = builder.dirichlet(dirichlet.of()?);
                }
                Ok(Erased::new::<T>(Linear::<T>::new(builder.build()?)))
            })
        })?;
        let _owners = approximation.into_iter().chain([a]).map(Py::into_any).collect();
        Ok(Self { inner, is_linear: true, watch, _owners })
    }

    #[staticmethod]
    fn newton(problem: Py<Nonlinear>, dirichlet: Option<&Dirichlet>, settings: Settings) -> Outcome<Self> {
        let watch = Arc::<Mutex<Watch>>::default();
        let seen = watch.clone();
        let inner = typed!(problem.get().0.single, T => {
            let borrowed = problem.get().of::<T>()?;
            // SAFETY: the problem goes into `_owners`.
            let mut newton = Newton::new(unsafe { kept(borrowed) });
            newton = sumfact::internal::stop_when(newton, move || lock(&seen).stops(0, 0.0));
            newton = newton.preconditioner(preconditioner(&settings.0)?).max_iterations(settings.2);
            if let Some(tolerance) = settings.1 {
                newton = newton.tolerance(tolerance);
            }
            if let Some(dirichlet) = dirichlet {
                newton = newton.dirichlet(dirichlet.of()?);
            }
            Erased::new::<T>(Mutex::new(newton))
        });
        Ok(Self { inner, is_linear: false, watch, _owners: vec![problem.into_any()] })
    }

    /// Returns the fields of the report.
    fn attempt<'py>(
        &mut self,
        py: Python<'py>,
        b: &Vector,
        u: &mut Vector,
        monitor: Option<Py<PyAny>>,
    ) -> Outcome<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        macro_rules! fields {
            ($($name:ident = $value:expr),+) => {{ $(fields.set_item(stringify!($name), $value)?;)+ }};
        }
        lock(&self.watch).monitor = monitor;
        let inner = &self.inner;
        if self.is_linear {
            let attempt =
                || typed!(inner.single, T => Ok(lock(inner.get::<Linear<T>>()?).attempt(b.of()?, u.of_mut()?)?));
            let report = self.unless_raised(released(py, attempt))?;
            fields!(outcome = format!("{:?}", report.outcome()), _sentence = report.to_string());
            fields!(iterations = report.iterations(), residual = report.residual(), tolerance = report.tolerance());
            fields!(method = report.method().to_string(), notices = report.notices());
            fields!(preconditioner = report.preconditioner().to_string(), error_estimate = report.error_estimate());
        } else {
            let attempt =
                || typed!(inner.single, T => Ok(lock(inner.get::<Mutex<Newton<T>>>()?).attempt(b.of()?, u.of_mut()?)?));
            let report = self.unless_raised(released(py, attempt))?;
            fields!(outcome = format!("{:?}", report.outcome()), _sentence = report.to_string());
            fields!(iterations = report.iterations(), linear_iterations = report.linear_iterations());
            fields!(residuals = report.residuals());
        }
        Ok(fields)
    }
}

impl Solver {
    /// Ends the watch, and puts an exception of the monitor or of a signal handler in the place of the `result`.
    fn unless_raised<R>(&self, result: Outcome<R>) -> Outcome<R> {
        let watch = std::mem::take(&mut *lock(&self.watch));
        watch.raised.map_or(result, |error| Err(error.into()))
    }
}
