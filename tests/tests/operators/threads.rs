//! Operators are shared between threads, and their results do not depend on them.

use rayon::prelude::*;
use sumfact::Family::*;
use sumfact::{Assembly, DeviceOptions, Operator, Result, Space, Term, Vector};
use sumfact_tests::*;

const _: () = {
    use sumfact::*;
    const fn is_shared<T: Send + Sync + std::fmt::Debug>() {}
    const fn is_sent<T: Send + std::fmt::Debug>() {}
    is_shared::<(Device, DeviceOptions, Inventory, Mesh, MeshBuilder, Space, Space<f32>, SpaceBuilder, Error)>();
    is_shared::<(Coefficient, Parameter, Field, Tracked, Dirichlet, Term, Vector, View, ViewMut, Vtu)>();
    is_shared::<(Operator, OperatorBuilder, KernelInfo, SparseMatrix, Nonlinear, Report, NewtonReport)>();
    is_sent::<(Solver, SolverBuilder, Newton)>();
};

fn bits(vector: &Vector) -> Result<Vec<u64>> {
    Ok(vector.read()?.iter().map(|x| x.to_bits()).collect())
}

#[test]
fn one_operator_is_applied_from_many_threads_at_once() -> Result<()> {
    let space = space(&cube(3, 8, 1)?, H1, 3)?;
    let a = Operator::new(&space, [Term::diffusion(f("1 + x")), Term::robin(1.0)])?;
    let inputs = || (0..4).map(|seed| random(space.dofs(), seed)).collect::<Result<Vec<_>>>();
    let expected = inputs()?.iter().map(|u| bits(&image(&a, u, false)?)).collect::<Result<Vec<_>>>()?;
    let check = |inputs: &[Vector], task: usize| {
        assert!(bits(&image(&a, &inputs[task % 4], false)?)? == expected[task % 4], "task {task}");
        Ok(())
    };
    // Fresh inputs make the threads race to take them to the device.
    let fresh = &inputs()?;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..6)
            .map(|first| scope.spawn(move || (first..first + 8).try_for_each(|task| check(fresh, task))))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    // A rayon thread that waits inside one application may start another.
    let (fresh, pool) = (inputs()?, rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap());
    pool.install(|| (0..64).into_par_iter().try_for_each(|task| check(&fresh, task)))
}

#[test]
fn untouched_zeros_are_read_from_many_rayon_tasks_at_once() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    for _ in 0..4 {
        let zeros = Vector::<f64>::zeros(device(), 1 << 20);
        assert_eq!(pool.install(|| (0..16).into_par_iter().map(|_| zeros.norm()).sum::<Result<f64>>())?, 0.0);
    }
    Ok(())
}

#[test]
fn results_have_the_same_bits_on_any_number_of_threads() -> Result<()> {
    let forms = [
        (H1, 1, Term::mass(1.0), Assembly::Partial, "sin(x*y + z)"),
        (H1, 2, Term::diffusion(1.0), Assembly::Element, "sin(x*y + z)"),
        (H1, 4, Term::diffusion(1.0), Assembly::Auto, "sin(x*y + z)"),
        (H1, 4, Term::convection(f("y, -x, 1")), Assembly::Partial, "sin(x*y + z)"),
        (Hcurl, 3, Term::curl_curl(f("1 + x")), Assembly::Auto, "sin(y), z*x, 1"),
    ];
    for (family, order, term, assembly, u) in forms {
        let mesh = cube(3, if family == H1 { 47_usize.div_ceil(order) } else { 12 }, 1)?;
        let results = |threads| -> Result<_> {
            let cpu = DeviceOptions::default().backend("cpu").threads(threads).open()?;
            let space = Space::builder(family, order).build(&cpu, &mesh)?;
            assert!(space.dofs() >= 100_000);
            let (a, v) =
                (Operator::builder(&space, [term.clone()]).assembly(assembly).build()?, space.interpolate(f(u))?);
            let vectors = [image(&a, &v, false)?, image(&a, &v, true)?, a.diagonal()?, space.source(f(u))?];
            let sums = [vectors[0].dot(&v)?, vectors[2].sum()?, space.l2_norm(&v)?];
            Ok((vectors.iter().map(bits).collect::<Result<Vec<_>>>()?, sums.map(f64::to_bits)))
        };
        let alone = results(1)?;
        for threads in [2, 3, 7] {
            assert!(results(threads)? == alone, "{term:?} differs on {threads} threads");
        }
    }
    Ok(())
}
