//! The solvers' loops leave the allocator alone.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::ControlFlow;
use sumfact::{DeviceOptions, Method, Operator, Preconditioner, Result, Solver, Space, Term};
use sumfact_tests::cube;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn an_iteration_of_cg_allocates_nothing() -> Result<()> {
    let device = DeviceOptions::default().backend("cpu").threads(1).open()?;
    let space = Space::<f64>::h1(&device, &cube(3, 6, 1)?, 4)?;
    let (a, walls) = (Operator::new(&space, [Term::diffusion(1.0)])?, space.dirichlet(0.0)?);
    for preconditioner in [Preconditioner::None, Preconditioner::Jacobi, Preconditioner::Multigrid] {
        let mut counts = Vec::with_capacity(6);
        let monitor = |iteration, _| {
            counts.push(ALLOCATIONS.get());
            if iteration < 6 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let builder = Solver::builder(&a).dirichlet(&walls).preconditioner(preconditioner).monitor(monitor);
        let report = builder.build()?.attempt(&space.source(1.0)?, &mut space.zeros())?;
        assert_eq!((report.method(), report.preconditioner()), (Method::Cg, preconditioner));
        // The first two iterations take the work vectors' memory.
        assert!(counts[0] > 0 && counts[1..] == [counts[1]; 5], "{preconditioner}: {counts:?}");
    }
    Ok(())
}
