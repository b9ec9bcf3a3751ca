//! Sectors, whose two cuts may be on different ranks.

use crate::{assert_alike, meshes, on_ranks};
use sumfact::Family::{H1, Hcurl, Hdiv};
use sumfact::{Coefficient, Operator, Preconditioner, Solver, Space, Term};
use sumfact_tests::f;

/// Each mesh with its refinements, which go beyond the last division, and a field that has its symmetry.
const SECTORS: [(&str, usize, &str); 3] = [
    ("periodic-disc.msh", 4, "x-y+1, x+y-3"),
    ("periodic-rod.msh", 3, "x-y, x+y, 1"),
    ("periodic-wedge-oblique.msh", 0, "2*x+2*z+1, 2*x+2*y+1, 2*y+2*z+1"),
];

on_ranks! {
    fn a_sector_gives_what_one_process_does(device on [3]) {
        for (name, times, field) in SECTORS {
            let both = meshes(&device, name, times)?;
            let d = both[0].dimension();
            for (family, copies, order) in [(H1, d, 5 - d), (Hcurl, 1, 4 - d), (Hdiv, 1, 4 - d)] {
                let figures = both.each_ref().map(|mesh| {
                    let space = Space::<f64>::builder(family, order).components(copies).build(&device, mesh)?;
                    let (a, u) = (Operator::new(&space, [Term::mass(f("1+x*x"))])?, space.interpolate(f(field))?);
                    let norms = [&space.source(f(field))?, &a.diagonal()?, space.dirichlet(f(field))?.values()?].map(|x| x.norm());
                    [Ok(space.global_dofs() as f64), a.form(&u, &u)].into_iter().chain(norms).collect()
                });
                assert_alike(figures, 1e-9, (name, family))?;
            }
        }
        Ok(())
    }

    fn ranks_join_the_directions_that_each_holds_and_find_the_free_motions(device on [5]) {
        let exact = "x-y+1, x+y-3";
        let space = Space::<f64>::builder(H1, 2).components(2).build(&device, &meshes(&device, SECTORS[0].0, 1)?[1])?;
        let (a, mut u) = (Operator::new(&space, [Term::elasticity([1.5, 1.0])])?, space.zeros());
        let cuts = Coefficient::piecewise().on("image", f("x-y+1, free")).on("master", f("x-y+1, free"));
        let builder = Solver::builder(&a).dirichlet(&space.dirichlet(cuts.on("outer", f(exact)))?);
        builder.preconditioner(Preconditioner::Multigrid).build()?.solve(&space.zeros(), &mut u)?;
        assert!(space.l2_error(&u, f(exact))? < 1e-8);
        // With nothing held, the same load gives the stretch without the twist.
        let mut b = space.zeros();
        a.apply(&space.interpolate(f(exact))?, &mut b)?;
        Solver::builder(&a).build()?.solve(&b, &mut u)?;
        assert!(space.l2_error(&u, f("x-1, y-2"))? < 1e-8);
        Ok(())
    }
}
