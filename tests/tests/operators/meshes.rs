//! Problems with known solutions, on meshes from arrays and from files.

use sumfact::Family::H1;
use sumfact::{Coefficient, Mesh, Operator, Result, Solver, Term};
use sumfact_tests::*;

/// Solves −div(k ∇u) = `source` with Dirichlet data `g`, and returns the error.
fn error(mesh: &Mesh, order: usize, k: Coefficient, [source, g, exact]: [Coefficient; 3]) -> Result<f64> {
    let space = space(mesh, H1, order)?;
    let (a, mut u) = (Operator::new(&space, [Term::diffusion(k)])?, space.zeros());
    Solver::builder(&a)
        .dirichlet(&space.dirichlet(g)?)
        .tolerance(1e-12)
        .build()?
        .solve(&space.source(source)?, &mut u)?;
    space.l2_error(&u, exact)
}

#[test]
fn a_mesh_from_arrays_keeps_its_regions_boundaries_and_tags() -> Result<()> {
    // [0, 1] × [0, 1] and, clockwise, [1, 3] × [0, 1].
    let points = [0.0, 0.0, 1.0, 0.0, 3.0, 0.0, 0.0, 1.0, 1.0, 1.0, 3.0, 1.0];
    let builder = Mesh::builder(2, &points, &[0, 1, 3, 4, 1, 4, 2, 5]).regions(&[7, 9]).region_name(9, "steel");
    let mesh = builder.boundaries(&[3, 0, 2, 5], &[1, 2]).boundary_name(1, "cold").boundary_name(2, "hot").build()?;
    assert_close(mesh.measure()?, 3.0, "the area");
    for cell in 0..2 {
        let right = mesh.cell_nodes(cell)?[..4].iter().fold(0.0, |right: f64, &x| right.max(x));
        assert_eq!(right, [1.0, 3.0][mesh.cell_tag(cell)? as usize]);
    }
    // The flux is 4 in both materials.
    let k = Coefficient::piecewise().on("steel", 4.0).on(7, 1.0);
    let ends = Coefficient::piecewise().on("cold", 0.0).on("hot", 6.0);
    for mesh in [mesh.refine(2)?, mesh] {
        assert!(error(&mesh, 2, k.clone(), [f("0"), ends.clone(), f("min(4*x, 3 + x)")])? < 1e-10);
    }
    Ok(())
}

#[test]
fn periodic_problems_reach_their_solutions() -> Result<()> {
    // These vanish only on the faces that are not paired, and have a flux through the others.
    let problems = [
        ("periodic-square.msh", 5, "cos(2*pi*x + 1) * sin(pi*y)"),
        ("periodic-cube.msh", 9, "cos(2*pi*(x + y) + 1) * sin(pi*z)"),
    ];
    for (name, waves, exact) in problems {
        let data = [f(&format!("{waves} * pi^2 * {exact}")), f("0"), f(exact)];
        let error = error(&read_mesh(name)?, 7, f("1"), data)?;
        assert!(error < 1e-6, "{name}: {error:e}");
    }
    Ok(())
}

#[test]
fn two_materials_on_prisms_and_tetrahedra_reach_their_solution() -> Result<()> {
    // The flux across z = 1/2 is 4 on both sides.
    let (mesh, exact) = (read_mesh("prisms-tetrahedra.msh")?, f("x^2 + x*y + min(4*z, 1.5 + z)"));
    let by_material = |factor: f64| Coefficient::piecewise().on("prisms", factor).on("tetrahedra", 4.0 * factor);
    let error = error(&mesh, 3, by_material(1.0), [by_material(-2.0), exact.clone(), exact])?;
    assert!(error < 1e-10, "{error:e}");
    Ok(())
}

#[test]
fn tetrahedra_must_cut_a_common_face_by_the_same_diagonal() {
    let build = |points: &[f64], cells: &[usize]| {
        sumfact::Mesh::builder(3, points, cells).shape(sumfact::CellShape::Tetrahedron).build()
    };
    // Two pyramids on one square.
    let points = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.5, 0.5, 1.0, 0.5, 0.5, -1.0];
    build(&points, &[0, 1, 2, 4, 0, 2, 3, 4, 0, 2, 1, 5, 0, 3, 2, 5]).unwrap();
    let crossed = build(&points, &[0, 1, 2, 4, 0, 2, 3, 4, 0, 3, 1, 5, 1, 3, 2, 5]).unwrap_err();
    assert!(crossed.to_string().contains("different diagonals"), "{crossed}");
    // Four outer triangles also enclose one cell, or a tetrahedron that is cut about its centre.
    build(&points[..15], &[0, 1, 2, 4]).unwrap();
    let points = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.25, 0.25, 0.25];
    build(&points, &[0, 1, 2, 4, 0, 3, 1, 4, 0, 2, 3, 4, 1, 3, 2, 4]).unwrap();
}
