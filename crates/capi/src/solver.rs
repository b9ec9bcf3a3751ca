//! Dirichlet conditions and solvers.

use crate::arguments::{AnyPrecision, array, choice, read_sized, required, stated_size, write_sized};
use crate::coefficient::{coefficient, sumfact_coefficient};
use crate::operator::{sumfact_operator, with_operator};
use crate::space::{sumfact_space, with_space};
use crate::status::{create, free, give, guard, sumfact_status};
use crate::view::sumfact_view;
use std::mem::MaybeUninit;
use sumfact::{Device, Dirichlet, Solver, internal::PRECONDITIONERS};
use sumfact_core::{ensure, with_scalar};

/// An approximate inverse that speeds a solver up.
pub type sumfact_preconditioner = i32;
/// Jacobi, multigrid or a factorization, whichever is cheapest. A slow iteration gives way to the factorization.
pub const SUMFACT_PRECONDITIONER_AUTO: sumfact_preconditioner = 0;
/// The identity.
pub const SUMFACT_PRECONDITIONER_NONE: sumfact_preconditioner = 1;
/// The inverse of the diagonal.
pub const SUMFACT_PRECONDITIONER_JACOBI: sumfact_preconditioner = 2;
/// Multigrid in the order, and algebraic multigrid below order 1.
pub const SUMFACT_PRECONDITIONER_MULTIGRID: sumfact_preconditioner = 3;
/// A sparse factorization on the host.
pub const SUMFACT_PRECONDITIONER_DIRECT: sumfact_preconditioner = 4;

/// The unknowns that a boundary condition fixes, with their values.
pub struct sumfact_dirichlet(AnyPrecision);

/// Solves A u = b for any number of right-hand sides, by CG, MINRES or GMRES as A requires.
pub struct sumfact_solver(AnyPrecision, Device);

/// The choices for a solver.
#[repr(C)]
pub struct sumfact_solver_options<'a> {
    size: usize,
    preconditioner: sumfact_preconditioner,
    /// The unknowns to fix; none by default.
    dirichlet: Option<&'a sumfact_dirichlet>,
    /// The relative residual to reach; by default 1e-10, or the rounding floor where that is larger.
    tolerance: f64,
    /// 10,000 by default.
    max_iterations: usize,
}

/// The account of one solve.
#[repr(C)]
pub struct sumfact_report {
    size: usize,
    iterations: usize,
    /// The relative residual over the free unknowns, computed afresh from the solution.
    residual: f64,
    /// The residual that was to be reached.
    tolerance: f64,
    /// An estimate of the solver's relative error in the solution, which must be small too.
    error_estimate: f64,
}

/// Interpolates `g` on the boundaries that it is given on, or on the whole boundary if it names none.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_space_dirichlet(
    space: Option<&sumfact_space>,
    g: Option<&sumfact_coefficient>,
    dirichlet: Option<&mut MaybeUninit<*mut sumfact_dirichlet>>,
) -> sumfact_status {
    create(dirichlet, || {
        with_space!(space, |T| Ok(sumfact_dirichlet(AnyPrecision::new::<T>(space.dirichlet(coefficient(g)?)?))))
    })
}

/// Gives the `count` of fixed unknowns, and writes the first `capacity` of them, in ascending order, to `dofs` on the
/// host. That may be null if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_dirichlet_dofs(
    dirichlet: Option<&sumfact_dirichlet>,
    dofs: *mut usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sumfact_status {
    give(count, || {
        let typed = &required(dirichlet, "the Dirichlet condition")?.0;
        let fixed: Vec<_> = with_scalar!(typed.precision, |T| typed.get::<Dirichlet<T>>()?.dofs().collect());
        let dofs = array(dofs, capacity, "the array of unknowns")?;
        // SAFETY: C vouches for the array.
        unsafe { dofs.cast::<usize>().copy_from(fixed.as_ptr(), capacity.min(fixed.len())) };
        Ok(fixed.len())
    })
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_dirichlet_free(dirichlet: Option<Box<sumfact_dirichlet>>) {
    free(dirichlet);
}

/// Sets a solver and its preconditioner up. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_solver_new(
    a: Option<&sumfact_operator>,
    options: *const sumfact_solver_options<'_>,
    solver: Option<&mut MaybeUninit<*mut sumfact_solver>>,
) -> sumfact_status {
    create(solver, || {
        // SAFETY: C vouches for the struct, which may be all zeros.
        let options = unsafe { read_sized(options) }?;
        let preconditioner = choice(PRECONDITIONERS, options.preconditioner, "preconditioner")?;
        with_operator!(a, |T| {
            let mut builder = Solver::builder(a.clone()).preconditioner(preconditioner);
            if let Some(dirichlet) = options.dirichlet {
                builder = builder.dirichlet(dirichlet.0.get()?);
            }
            if options.tolerance != 0.0 {
                builder = builder.tolerance(options.tolerance);
            }
            if options.max_iterations != 0 {
                builder = builder.max_iterations(options.max_iterations);
            }
            Ok(sumfact_solver(AnyPrecision::new::<T>(builder.build()?), a.device().clone()))
        })
    })
}

/// Changes the Dirichlet values, with no new set-up. They must be on the same unknowns as before.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_solver_set_dirichlet(
    solver: Option<&mut sumfact_solver>,
    dirichlet: Option<&sumfact_dirichlet>,
) -> sumfact_status {
    guard(|| {
        let (solver, dirichlet) =
            (&mut required(solver, "the solver")?.0, required(dirichlet, "the Dirichlet condition")?);
        with_scalar!(solver.precision, |T| solver.get_mut::<Solver<T>>()?.set_dirichlet(dirichlet.0.get()?))
    })
}

/// Solves A u = b, starting from `u`, which must hold finite numbers. A solve that does not converge gives
/// SUMFACT_ERROR_SOLVER, and still its last `u` and its `report`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_solver_solve(
    solver: Option<&mut sumfact_solver>,
    b: sumfact_view,
    u: sumfact_view,
    report: *mut sumfact_report,
) -> sumfact_status {
    guard(|| {
        let sumfact_solver(solver, device) = required(solver, "the solver")?;
        if !report.is_null() {
            // SAFETY: C vouches for the struct.
            unsafe { stated_size(report) }?;
        }
        let ending = with_scalar!(solver.precision, |T| {
            let (b, u) = b.and_output::<T>(u, device)?;
            solver.get_mut::<Solver<T>>()?.attempt(b, u)?
        });
        if !report.is_null() {
            let (iterations, residual, tolerance) = (ending.iterations(), ending.residual(), ending.tolerance());
            let fields =
                sumfact_report { size: 0, iterations, residual, tolerance, error_estimate: ending.error_estimate() };
            // SAFETY: C vouches for the struct.
            unsafe { write_sized(report, &fields) }?;
        }
        ensure!(ending.converged(), Solver, "{ending}");
        Ok(())
    })
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_solver_free(solver: Option<Box<sumfact_solver>>) {
    free(solver);
}
