//! The algebraic multigrid of PETSc, through the functions of `petsc.c`.
//!
//! Contract: PETSc waits blindly, so a rank enters it only once all are known to be entering, and they leave together.
//! If it fails on some ranks while the others wait inside it, the job is ended, as for MPI's own errors. One thread of
//! a process is in PETSc at a time, and only one that may enter MPI. PETSc copies the arrays that it is given.
#![allow(unsafe_code)]

use super::Mpi;
use crate::ranks::{AlgebraicSolver, NodalMatrix, Reduce, Transport};
use mpi::ffi::MPI_Comm;
use mpi::traits::AsRaw;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use sumfact_core::{Result, bail, ensure, error};

/// The arrays of a [`NodalMatrix`].
#[repr(C)]
struct Rows {
    block: usize,
    nodes: usize,
    owned: usize,
    total: usize,
    numbers: *const u32,
    foreign: *const u32,
    columns: *const u32,
    starts: *const usize,
    values: *const f64,
}

unsafe extern "C" {
    fn sumfact_petsc_new(ranks: MPI_Comm, options: *const c_char) -> *mut c_void;
    fn sumfact_petsc_assemble(solver: *mut c_void, rows: &Rows) -> *const c_char;
    fn sumfact_petsc_set_up(solver: *mut c_void, points: *const f64) -> *const c_char;
    fn sumfact_petsc_solve(solver: *mut c_void, values: *mut f64) -> *const c_char;
    fn sumfact_petsc_spectrum(solver: *mut c_void, least: &mut f64, most: &mut f64) -> *const c_char;
    fn sumfact_petsc_fix_polynomial(solver: *mut c_void, degree: c_int, least: f64, most: f64) -> *const c_char;
    fn sumfact_petsc_is_running() -> c_int;
    fn sumfact_petsc_free(solver: *mut c_void);
}

/// Held by the thread that is in PETSc.
static PETSC: Mutex<()> = Mutex::new(());

/// Waits until all ranks are here and have PETSc to themselves. Threads with different communicators could each hold
/// it on some ranks, so none keeps it while it waits.
fn enter(mpi: &Mpi) -> Result<MutexGuard<'static, ()>> {
    loop {
        PETSC.clear_poison();
        let guard = PETSC.try_lock().ok();
        let mut all_hold = [f64::from(guard.is_some())];
        mpi.reduce(&mut all_hold, Reduce::Min)?;
        if let Some(guard) = guard.filter(|_| all_hold == [1.0]) {
            return Ok(guard);
        }
        std::thread::yield_now();
    }
}

/// A matrix in PETSc, with its solver.
pub(super) struct Petsc {
    mpi: Arc<Mpi>,
    solver: NonNull<c_void>,
    /// The number of this rank's own unknowns.
    len: usize,
}

// SAFETY: PETSc's objects belong to no thread, and each use is under `PETSC` and `Mpi::may_enter`.
unsafe impl Send for Petsc {}

impl Petsc {
    pub fn new(mpi: Arc<Mpi>, matrix: NodalMatrix, points: Option<&[f64]>, options: &str) -> Result<Self> {
        let (block, nodes, owned, total) = (matrix.block, matrix.numbers.len(), matrix.foreign.len(), matrix.total);
        let NodalMatrix { numbers, foreign, columns, starts, values, .. } = &matrix;
        assert!(owned <= nodes && starts.len() == nodes + 1 && starts.is_sorted() && starts[nodes] == columns.len());
        assert!(numbers.iter().all(|&k| (k as usize) < total) && columns.iter().all(|&k| (k as usize) < nodes));
        assert!(values.len() == columns.len() * block * block && points.is_none_or(|x| x.len() == owned * block));
        let ([numbers, foreign, columns], starts, values) =
            ([numbers, foreign, columns].map(|array| array.as_ptr()), starts.as_ptr(), values.as_ptr());
        let rows = Rows { block, nodes, owned, total, numbers, foreign, columns, starts, values };
        let options = CString::new(options).expect("the options are text");

        let guard = enter(&mpi)?;
        let ranks = mpi.state.lock().unwrap_or_else(PoisonError::into_inner).communicator.as_raw();
        // SAFETY: all ranks have entered, and the communicator lives as long as `mpi`.
        let solver = NonNull::new(unsafe { sumfact_petsc_new(ranks, options.as_ptr()) });
        drop(guard);
        let mut all_have = [f64::from(solver.is_some())];
        mpi.reduce(&mut all_have, Reduce::Min)?;
        let this = solver.map(|solver| Self { mpi, solver, len: owned * block }).filter(|_| all_have == [1.0]);
        let this = this.ok_or_else(|| error!(Solver, "PETSc could not start; check PETSC_OPTIONS, or use Jacobi"))?;
        // SAFETY: the arrays are alive, and their lengths and indices are checked above.
        this.call(|solver| unsafe { sumfact_petsc_assemble(solver, &rows) })?;
        drop(matrix);
        // SAFETY: there is a coordinate for each own unknown.
        this.call(|solver| unsafe { sumfact_petsc_set_up(solver, points.map_or(null(), <[f64]>::as_ptr)) })?;
        Ok(this)
    }

    /// Runs a function that returns null on all ranks, or a message on all.
    fn call(&self, function: impl FnOnce(*mut c_void) -> *const c_char) -> Result<()> {
        let _guard = enter(&self.mpi)?;
        // SAFETY: it only reads a flag.
        ensure!(unsafe { sumfact_petsc_is_running() } != 0, Argument, "PETSc has been finalised; drop solvers first");
        let message = function(self.solver.as_ptr());
        if message.is_null() {
            return Ok(());
        }
        // SAFETY: it is a string in the solver.
        let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        bail!(Solver, "PETSc failed {}{message}", if message.is_empty() { "on another rank" } else { "in " })
    }
}

impl AlgebraicSolver for Petsc {
    fn solve(&mut self, values: &mut [f64]) -> Result<()> {
        let values = &mut values[..self.len];
        // SAFETY: there is a value for each own unknown.
        self.call(|solver| unsafe { sumfact_petsc_solve(solver, values.as_mut_ptr()) })
    }

    fn spectrum(&self) -> Result<[f64; 2]> {
        let (mut least, mut most) = (1.0, 1.0);
        // SAFETY: it writes these two numbers.
        self.call(|solver| unsafe { sumfact_petsc_spectrum(solver, &mut least, &mut most) }).map(|()| [least, most])
    }

    fn fix_polynomial(&mut self, degree: u8, [least, most]: [f64; 2]) -> Result<()> {
        // SAFETY: it takes only numbers.
        self.call(|solver| unsafe { sumfact_petsc_fix_polynomial(solver, degree.into(), least, most) })
    }
}

impl Drop for Petsc {
    /// Frees the objects, which waits for no other rank. They are leaked if MPI or PETSc may not be entered.
    fn drop(&mut self) {
        let _guard = PETSC.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the solver is valid, and is not used again.
        unsafe {
            if self.mpi.may_enter().is_ok() && sumfact_petsc_is_running() != 0 {
                sumfact_petsc_free(self.solver.as_ptr());
            }
        }
    }
}
