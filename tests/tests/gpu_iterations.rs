//! What an iteration of CG with multigrid asks of a GPU, on the README's two problems.

use std::ops::ControlFlow;
use sumfact::{Coefficient, Device, Mesh, Method, Operator, Preconditioner, Result, Solver, Space, Term};
use sumfact_tests::{device, f};

/// The iterations that are run. The first cycles compile, and the one after them makes the graph.
const ITERATIONS: usize = 4;

/// Solves on a device until it is stopped, and returns the residuals and the last iteration's kernels, launches and
/// waits. The solver waits for nothing but copies.
fn iterate(device: &Device, mesh: &Mesh, terms: &[Term], walls: Option<f64>) -> Result<(Vec<f64>, [u64; 3])> {
    let space = Space::<f64>::h1(device, mesh, 4)?;
    let (a, b) = (Operator::new(&space, terms.to_vec())?, space.source(f("sin(x*y)"))?);
    let (mut residuals, mut counters) = (Vec::new(), Vec::new());
    let mut builder = Solver::builder(&a).max_iterations(ITERATIONS).monitor(|_, residual| {
        residuals.push(residual);
        counters.push(device.counters());
        ControlFlow::Continue(())
    });
    if let Some(value) = walls {
        builder = builder.dirichlet(&space.dirichlet(value)?);
    }
    let report = builder.build()?.attempt(&b, &mut space.zeros())?;
    assert_eq!((report.method(), report.preconditioner()), (Method::Cg, Preconditioner::Multigrid));
    let [before, after] = [counters[ITERATIONS - 2], counters[ITERATIONS - 1]];
    assert_eq!((after.allocated_bytes, after.compilations), (before.allocated_bytes, before.compilations));
    let waits = after.uploads + after.downloads - before.uploads - before.downloads;
    Ok((residuals, [after.kernels - before.kernels, after.launches - before.launches, waits]))
}

/// Checks the most kernels in an iteration, and the most launches with graphs; and that it does what the CPU's does.
fn assert_counts(mesh: &Mesh, terms: &[Term], walls: Option<f64>, [kernels, launches]: [u64; 2]) -> Result<()> {
    let (device, backend) = (device(), device().info().backend);
    assert_ne!(backend, "cpu", "SUMFACT_BACKEND must name a GPU backend");
    let (residuals, found) = iterate(device, mesh, terms, walls)?;
    println!("{backend}: {found:?} kernels, launches and waits");
    let most = [kernels, if backend == "opencl" { kernels } else { launches }, 1];
    assert!((0..3).all(|k| (1..=most[k]).contains(&found[k])), "{device}: {found:?}, not {most:?}");
    for (residual, expected) in residuals.into_iter().zip(iterate(&Device::cpu(), mesh, terms, walls)?.0) {
        assert!((residual / expected - 1.0).abs() < 0.01, "{device}: a residual of {residual}, not {expected}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA, HIP or OpenCL device"]
fn an_iteration_on_the_box_takes_few_launches_and_one_wait() -> Result<()> {
    assert_counts(&Mesh::unit_box([8, 8, 8])?, &[Term::diffusion(50.0), Term::mass(0.1)], Some(0.0), [40, 9])
}

#[test]
#[ignore = "needs a CUDA, HIP or OpenCL device"]
fn an_iteration_on_the_heat_sink_takes_few_launches_and_one_wait() -> Result<()> {
    let mesh = Mesh::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/heat_sink.msh"))?.refine(1)?;
    let conductivity = Coefficient::piecewise().on("copper", 390.0).on("aluminium", 200.0);
    let terms = [Term::diffusion(conductivity), Term::robin(Coefficient::piecewise().on("air", 90.0))];
    assert_counts(&mesh, &terms, None, [73, 10])
}
