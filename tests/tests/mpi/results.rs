//! Results and supports on a divided mesh.

use crate::{assert_alike, meshes, on_ranks};
use sumfact::{
    Coefficient, Device, Family, Mesh, Operator, Preconditioner, Reaction, Result, Solid, Solver, Space, Supports, Term,
};
use sumfact_tests::{f, mapped_cells, turn};

/// Solves for a curved block that slides on two walls, and returns results of every kind.
fn block(device: &Device, mesh: &Mesh, preconditioner: Preconditioner) -> Result<Vec<f64>> {
    let space = Space::<f64>::builder(Family::H1, 2).components(2).slip("ymin").slip("xmin").build(device, mesh)?;
    let (solid, middle) =
        (Solid::new(mesh, Coefficient::piecewise().on("near", 3.0).on("far", 1.0), 0.3)?, shape([0.5, 0.5, 0.0]));
    let supports = Supports::new().dirichlet(Coefficient::piecewise().on("xmax", f("free, 0.1")));
    let fixed = space.constrain(&supports.named_pin("pin", [0.0, 0.2], &middle[..2]))?;
    let (a, mut b) = (Operator::new(&space, [Term::solid(&solid)])?, space.load(Term::pressure(1.0).on("ymax"))?);
    b.add_scaled(1.0, &space.point_load([1.0, 2.0], &shape([0.25, 0.5, 0.0])[..2])?)?;
    let (mut u, mut residual) = (space.zeros(), space.zeros());
    Solver::builder(&a).dirichlet(&fixed).preconditioner(preconditioner).tolerance(1e-12).build()?.solve(&b, &mut u)?;
    a.apply(&u, &mut residual)?;
    residual.add_scaled(-1.0, &b)?;
    let mut numbers = space.probe(&u, solid.stress(&space)?, &middle[..2])?;
    numbers.extend(space.integral(&u, solid.mises(&space)?, Some("ymin"))?);
    let sum = space.parse("u.x + u.y")?;
    for extreme in [space.minimum(&u, &sum, Some("far"))?, space.maximum(&u, &sum, Some("far"))?] {
        numbers.push(extreme.value);
    }
    for support in ["xmin", "ymin", "xmax", "pin"] {
        numbers.extend(Reaction::new(&space, Some(&fixed), support)?.value(&residual)?);
    }
    Ok(numbers)
}

fn shape([x, y, z]: [f64; 3]) -> [f64; 3] {
    turn(2, [x, y + 0.2 * x * x, z])
}

on_ranks! {
    fn results_and_supports_do_not_depend_on_the_division(device on [3]) {
        for (cells, times, preconditioner) in [([2, 2], 2, Preconditioner::Multigrid), ([4, 2], 0, Preconditioner::Direct)] {
            let whole = mapped_cells(&cells, 2, times == 0, shape)?;
            let both = [whole.refine(times)?, whole.partition(&device)?.refine(times)?];
            assert_alike(both.map(|mesh| block(&device, &mesh, preconditioner)), 1e-7, cells)?;
        }

        let on_edges = meshes(&device, "elbow-points-lines.msh", 1)?.map(|mesh| {
            let space = Space::<f64>::h1(&device, &mesh, 2)?;
            Ok(vec![space.dirichlet(Coefficient::piecewise().on("seam", f("1 + x")).on("probe", 7.0))?.values()?.sum()?])
        });
        assert_alike(on_edges, 1e-12, "groups of edges and points")?;

        // Two cells leave a rank with none.
        let [from, to] = ["2x1", "3x5"].map(|name| Space::<f64>::h1(&device, &meshes(&device, name, 0)?[1].axisymmetric()?, 2));
        let (from, to) = (from?, to?);
        let u = from.interpolate(f("x^2 - y"))?;
        assert!(to.l2_error(&to.transfer(&from, &u, Coefficient::unknown(&from))?, f("x^2 - y"))? < 1e-13);
        assert_eq!(from.maximum(&u, Coefficient::unknown(&from), None)?.point, [1.0, 0.0]);
        assert!(from.probe(&u, 1.0, [3.0, 0.5]).unwrap_err().to_string().contains("distance of 2.000e0"));
        Ok(())
    }
}
