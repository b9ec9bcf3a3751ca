//! Multigrid, whose problem of order 1 is divided too.

use crate::{meshes, on_ranks};
use sumfact::Family::{self, H1, Hcurl, Hdiv};
use sumfact::{Coefficient, Device, ErrorKind, Mesh, Operator, Preconditioner, Result, Scalar, Solver, Space, Term};
use sumfact_tests::f;

/// A space as (family, copies, order), the terms, the source, and the boundary that is held at zero.
struct Problem((Family, usize, usize), Vec<Term>, &'static str, Held);

enum Held {
    All,
    Only(&'static str),
    None,
}

fn poisson(order: usize) -> Problem {
    Problem((H1, 1, order), vec![Term::diffusion(1.0)], "1", Held::All)
}

fn elasticity(dimension: usize, order: usize, held: Held) -> Problem {
    let source = if dimension == 2 { "x-0.5, 0" } else { "1, x, 1" };
    Problem((H1, dimension, order), vec![Term::elasticity([1.5, 1.0])], source, held)
}

impl Problem {
    /// Returns the iterations, and the L2 norm of the solution.
    fn solve<T: Scalar>(&self, device: &Device, mesh: &Mesh) -> Result<(usize, f64)> {
        let Self((family, copies, order), terms, source, held) = self;
        let space = Space::<T>::builder(*family, *order).components(*copies).build(device, mesh)?;
        let (a, mut u) = (Operator::new(&space, terms.clone())?, space.zeros());
        let builder = Solver::builder(&a).preconditioner(Preconditioner::Multigrid);
        let builder = match held {
            Held::All => builder.dirichlet(&space.dirichlet(0.0)?),
            Held::Only(name) => builder.dirichlet(&space.dirichlet(Coefficient::piecewise().on(*name, 0.0))?),
            Held::None => builder,
        };
        let report = builder.build()?.solve(&space.source(f(source))?, &mut u)?;
        assert!(report.preconditioner() == Preconditioner::Multigrid && report.method() == sumfact::Method::Cg);
        Ok((report.iterations(), space.l2_norm(&u)?))
    }

    /// Asserts that the ranks find what one process does, in at most three more iterations.
    fn compare<T: Scalar>(&self, device: &Device, name: &str, times: usize) -> Result<()> {
        let [whole, part] = meshes(device, name, times)?;
        let part = self.solve::<T>(device, &part)?;
        if device.rank() == 0 {
            let (whole, tolerance) = (self.solve::<T>(device, &whole)?, if size_of::<T>() == 8 { 1e-8 } else { 1e-4 });
            let is_alike = part.0 <= whole.0 + 3 && (part.1 - whole.1).abs() <= tolerance * whole.1;
            assert!(is_alike, "{name}, {:?}: one process gives {whole:?}, and the ranks {part:?}", self.0);
        }
        Ok(())
    }
}

/// Returns a size in kB from this process's status.
fn memory(key: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok()).unwrap()
}

on_ranks! {
    fn poisson_and_elasticity_take_at_most_three_more_iterations(device on [2, 4, 8]) {
        let problems = [
            ("20x20x20", 0, poisson(1)),
            ("12x12x12", 0, poisson(2)),
            ("512x16", 0, poisson(1)),
            ("plate-o2.msh", 3, poisson(4)),
            ("10x10x10", 0, elasticity(3, 2, Held::Only("xmin"))),
            ("128x16", 0, elasticity(2, 1, Held::Only("xmin"))),
            // One process factors order 1 of these.
            ("8x8x8", 0, poisson(1)),
            ("4x4x4", 0, elasticity(3, 1, Held::Only("xmin"))),
            // Some ranks have no cells, and no vertex is free.
            ("1x2", 0, elasticity(2, 5, Held::All)),
        ];
        problems.iter().try_for_each(|(name, times, problem)| problem.compare::<f64>(&device, name, *times))
    }

    fn so_do_singular_periodic_and_vector_problems(device on [3]) {
        let conductor = f("1 + 1e9*(abs(x - 0.5) < 0.25)*(abs(y - 0.5) < 0.25)");
        let neumann = |order| Problem((H1, 1, order), vec![Term::diffusion(1.0)], "x-0.5", Held::None);
        let vector = |family, order, source| {
            let stiff = if family == Hcurl { Term::curl_curl(1.0) } else { Term::div_div(1.0) };
            Problem((family, 1, order), vec![stiff, Term::mass(1.0)], source, Held::All)
        };
        let problems = [
            ("40x40", 0, neumann(2)),
            ("9x8", 0, neumann(3)),
            ("40x40", 0, elasticity(2, 2, Held::None)),
            ("9x8", 0, elasticity(2, 2, Held::None)),
            ("40x40", 0, Problem((H1, 1, 2), vec![Term::diffusion(conductor)], "1", Held::All)),
            ("periodic-disc.msh", 4, Problem((H1, 2, 1), vec![Term::elasticity([1.5, 1.0])], "x-y, x+y", Held::All)),
            ("periodic-disc.msh", 4, vector(Hcurl, 1, "x-y, x+y")),
            ("prisms-tetrahedra.msh", 1, vector(Hcurl, 2, "1, x, y")),
            ("hexes-p2.mesh", 2, vector(Hdiv, 2, "1, x, y")),
            ("quads-periodic.mesh", 3, vector(Hdiv, 2, "1, x")),
            ("1x1x2", 0, vector(Hdiv, 3, "1, x, y")),
        ];
        problems.iter().try_for_each(|(name, times, problem)| problem.compare::<f64>(&device, name, *times))?;
        neumann(2).compare::<f32>(&device, "40x40", 0)?;
        elasticity(2, 2, Held::Only("xmin")).compare::<f32>(&device, "24x24", 0)
    }

    fn no_rank_gathers_order_1(device on [8]) {
        // At order 1 the matrix is most of the memory, so a rank that held all of it would have several times the mean.
        for (cells, problem) in [(3, elasticity(3, 1, Held::All)), (7, poisson(1))] {
            // A small problem first loads all the code.
            problem.solve::<f64>(&device, &Mesh::unit_box_on(&device, [11; 3])?)?;
            let before = memory("VmRSS:");
            problem.solve::<f64>(&device, &Mesh::unit_box([cells; 3])?.partition(&device)?.refine(3)?)?;
            let growth = memory("VmHWM:") - before;
            // With one cell a rank, the integral of a constant is its mean over the ranks.
            let mean = Space::<f64>::l2(&device, &Mesh::unit_box_on(&device, [8])?, 0)?.source(growth)?.sum()?;
            assert!(mean > 5000.0 && growth <= 1.5 * mean, "{growth} kB, where the mean is {mean}");
        }
        Ok(())
    }

    fn no_rank_waits_in_the_cycle_for_one_that_has_ended(device on [3]) {
        let space = Space::<f64>::h1(&device, &Mesh::unit_box_on(&device, [40, 40])?, 1)?;
        let (a, rank, mut u) = (Operator::new(&space, [Term::diffusion(1.0)])?, device.rank(), space.zeros());
        let builder = Solver::builder(&a).dirichlet(&space.dirichlet(0.0)?).preconditioner(Preconditioner::Multigrid);
        let mut solver = builder.monitor(|iteration, _| match (rank, iteration) {
            (1, 2) => panic!("this rank gives up"),
            _ => std::ops::ControlFlow::Continue(()),
        }).build()?;
        let b = space.source(1.0)?;
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| solver.solve(&b, &mut u))) {
            Ok(result) => assert_eq!(result.map(drop).map_err(|error| error.kind()), Err(ErrorKind::Peer)),
            Err(_) => assert_eq!(rank, 1),
        }
        Ok(())
    }
}

#[cfg(feature = "mpi")]
on_ranks! {
    fn parts_of_a_job_solve_their_own_problems(device on [5]) {
        use sumfact::mpi::topology::{Color, Communicator, SimpleCommunicator};
        // The last rank is alone, and never starts PETSc.
        let group = device.rank() / 2;
        let ranks = SimpleCommunicator::world().split_by_color(Color::with_value(group as i32)).unwrap();
        let device = sumfact::DeviceOptions::from_env().communicator(&ranks).open()?;
        let problem = if group == 0 { poisson(2) } else { elasticity(2, 2, Held::All) };
        problem.compare::<f64>(&device, "36x36", 0)
    }
}
