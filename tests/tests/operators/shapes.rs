//! Triangles, tetrahedra, prisms and pyramids.

use sumfact::CellShape::{Hexahedron, Prism, Pyramid, Tetrahedron};
use sumfact::Family::{self, *};
use sumfact::{
    Assembly, Coefficient, Flux, Mesh, Operator, Preconditioner, Quadrature, Result, Solver, Space, Term, Vector,
};
use sumfact::{Field, Reaction, Supports};
use sumfact_tests::Filling::*;
use sumfact_tests::*;

const FILLINGS: [Filling; 7] =
    [Triangles, TrianglesAndQuadrilaterals, Tetrahedra, Prisms, PrismsAndHexahedra, PrismsAndTetrahedra, Everything];

fn families(filling: Filling) -> impl Iterator<Item = Family> {
    [H1, L2, Hcurl, Hdiv].into_iter().take(if filling == Everything { 2 } else { 4 })
}

fn derivative_term(family: Family, c: impl Into<Coefficient>) -> Term {
    match family {
        Hcurl => Term::curl_curl(c),
        Hdiv => Term::div_div(c),
        _ => Term::diffusion(c),
    }
}

/// Returns a polynomial of the highest degree that a space has in full.
fn polynomial(space: &Space) -> Coefficient {
    let degree = space.order() - usize::from(space.components() > 1);
    let entries = ["0.3 + x/2 - y/3 + z/4", "0.5 - x/4 + y/2 - z/3", "0.1 + x/3 + y/4 + z/2"];
    f(&Vec::from_iter(entries[..space.components()].iter().map(|entry| format!("({entry})^{degree}"))).join(","))
}

#[test]
fn counts_of_unknowns_are_those_of_the_trimmed_polynomials() -> Result<()> {
    // Six tetrahedra in a cube have 8 vertices, 19 edges and 18 faces.
    let mesh = Tetrahedra.cells(1).mesh(1, 1, |x| x)?;
    for p in 1..=10 {
        let counts = [
            (H1, (p + 1) * (p + 1) * (p + 1)),
            (L2, (p + 1) * (p + 2) * (p + 3)),
            (Hcurl, 19 * p + 18 * p * (p - 1) + 3 * p * (p - 1) * (p.max(2) - 2)),
            (Hdiv, 9 * p * (p + 1) + 3 * (p - 1) * p * (p + 1)),
        ];
        counts
            .into_iter()
            .try_for_each(|(family, count)| space(&mesh, family, p).map(|it| assert_eq!(it.dofs(), count, "{it:?}")))?;
    }
    Ok(())
}

#[test]
fn every_space_holds_its_polynomials() -> Result<()> {
    let shear = |[x, y, z]: [f64; 3]| [x + 0.2 * y, y - 0.3 * z, z + 0.1 * x];
    let low = FILLINGS.into_iter().flat_map(|filling| [1, 2, 3].map(|order| (filling, 2, order)));
    for (filling, side, order) in low.chain([(Triangles, 2, 10), (Tetrahedra, 1, 8), (PrismsAndTetrahedra, 2, 5)]) {
        let mesh = filling.cells(side).mesh(1, order as u64, shear)?;
        for family in families(filling) {
            let space = space(&mesh, family, order)?;
            let error = space.l2_error(&space.interpolate(polynomial(&space))?, polynomial(&space))?;
            assert!(error < 1e-12, "{filling:?}, {space:?}: {error:e}");
        }
    }
    Ok(())
}

#[test]
fn two_neighbours_give_the_same_result_however_their_vertices_are_numbered() -> Result<()> {
    let [a, b, c, above, below] =
        [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.2, 0.4, 1.0], [0.6, 0.2, -1.0]];
    let prism = |z: f64| (Prism, [[a, b, c], [a, b, c].map(|[x, y, _]| [x + 0.2, 0.8 * y, z])].concat());
    let beside = (Prism, [[a, b, [0.0, -1.0, 0.0]], [[0.2, 0.0, 1.0], [1.2, 0.0, 1.0], [0.0, -1.0, 1.0]]].concat());
    let tetrahedron = |apex| (Tetrahedron, vec![a, b, c, apex]);
    let pairs = [
        [tetrahedron(above), tetrahedron(below)],
        [prism(1.0), tetrahedron(below)],
        [prism(1.0), prism(-1.0)],
        [prism(1.0), beside],
    ];
    let results = |mesh: Mesh| {
        let of_family = |(family, u)| {
            let space = space(&mesh, family, 3)?;
            let u = space.interpolate(f(u))?;
            Operator::new(&space, [Term::mass(1.0), derivative_term(family, 1.0)])?.form(&u, &u)
        };
        let field = "sin(3*y + z), exp(x - 2*z), cos(x + 4*y)";
        [(H1, "sin(x + 3*y - 2*z)"), (Hcurl, field), (Hdiv, field)]
            .map(of_family)
            .into_iter()
            .collect::<Result<Vec<_>>>()
    };
    for (pair, cells) in pairs.map(|pair| Cells(pair.to_vec())).iter().enumerate() {
        let expected = results(cells.mesh(1, 0, |x| x)?)?;
        for number in 0..if pair == 0 { 120 } else { 30 } {
            // The five vertices of two tetrahedra come in every order, and their corners in a different one each time.
            let mut code = number * 577;
            let permutation = |count: usize| {
                let (mut left, mut digits) = (Vec::from_iter(0..count), if count == 5 { number } else { code });
                code = code / 3 + 7 * number;
                (1..=count).rev().map(|base| (digits % base, digits /= base).0).map(|k| left.remove(k)).collect()
            };
            let mesh =
                if pair == 0 { cells.numbered(1, |x| x, permutation) } else { cells.mesh(1, number as u64, |x| x) };
            assert_same(&results(mesh?)?, &expected, format_args!("pair {pair}, numbering {number}"));
        }
    }
    Ok(())
}

#[test]
fn constant_coefficients_give_what_the_quadrature_points_do() -> Result<()> {
    for (filling, order) in [(Triangles, 4), (Tetrahedra, 1), (Tetrahedra, 3), (PrismsAndTetrahedra, 2)] {
        let mesh = filling.cells(2).mesh(1, 1, |[x, y, z]| [x + 0.2 * y, 2.0 * y, z + 0.1 * x])?;
        for (family, points) in families(filling).flat_map(|family| [(family, order), (family, order + 1)]) {
            let space =
                Space::<f64>::builder(family, order).quadrature(Quadrature::Gauss(points)).build(device(), &mesh)?;
            let u = random(space.dofs(), 1)?;
            for count in 1..=2 {
                let [constant, varying] = ["2", "2 + (x > 9)"].map(|c| {
                    let terms = [derivative_term(family, f(c)), Term::mass(f(c))];
                    Operator::new(&space, terms[..count].to_vec()).unwrap()
                });
                assert_same(
                    image(&constant, &u, false)?.read()?,
                    image(&varying, &u, false)?.read()?,
                    format_args!("{space:?}"),
                );
                assert_same(constant.diagonal()?.read()?, varying.diagonal()?.read()?, format_args!("{space:?}"));
            }
        }
    }
    Ok(())
}

#[test]
fn all_assemblies_the_diagonal_and_the_matrices_agree_on_a_mixed_mesh() -> Result<()> {
    for filling in [TrianglesAndQuadrilaterals, PrismsAndTetrahedra, Everything] {
        let mesh = filling.cells(2).mesh(2, 3, |x| bend(filling.dimension(), x))?;
        for family in families(filling) {
            let (space, terms) =
                (space(&mesh, family, 2)?, [Term::mass(f("1 + x")), derivative_term(family, f("2 + y"))]);
            let (a, u) = (Operator::new(&space, terms.clone())?, noise(space.dofs(), 1));
            let (mut product, mut diagonal) = (vec![0.0; u.len()], vec![0.0; u.len()]);
            let dofs: Vec<_> = (0..mesh.cells()).map(|cell| space.cell_dofs(cell)).collect::<Result<_>>()?;
            let mut matrices = Vector::zeros(device(), dofs.iter().map(|own| own.len().pow(2)).sum());
            a.element_matrices(&mut matrices)?;
            let pairs =
                dofs.iter().flat_map(|own| own.iter().flat_map(move |row| own.iter().map(move |column| (row, column))));
            for ((&(i, s), &(j, t)), entry) in pairs.zip(matrices.read()?) {
                product[i] += s * entry * t * u[j];
                diagonal[i] += if i == j { *entry } else { 0.0 };
            }
            assert_same(a.diagonal()?.read()?, &diagonal, format_args!("{space:?}"));
            for assembly in [Assembly::Partial, Assembly::Element, Assembly::None, Assembly::Sparse] {
                let a = Operator::builder(&space, terms.clone()).assembly(assembly).build()?;
                assert_same(
                    image(&a, &random(u.len(), 1)?, false)?.read()?,
                    &product,
                    format_args!("{space:?}, {assembly}"),
                );
            }
            let (x, weights, room) = (random(u.len(), 1)?, space.weights()?, space.points_per_cell());
            let (values, weights) = (image(&Operator::values(&space)?, &x, false)?, weights.read()?);
            let weight = |k: usize| weights[k / room / space.components() * room + k % room];
            let squares: f64 = values.read()?.iter().enumerate().map(|(k, value)| weight(k) * value * value).sum();
            assert_close(squares, Operator::new(&space, [Term::mass(1.0)])?.form(&x, &x)?, format_args!("{space:?}"));
        }
    }
    Ok(())
}

#[test]
fn boundary_integrals_obey_the_theorems_of_gauss_and_stokes() -> Result<()> {
    for filling in FILLINGS {
        let (d, mesh) = (filling.dimension(), filling.cells(2).mesh(1, 5, |x| x)?);
        let (h1, area) = (space(&mesh, H1, 3)?, 2.0 * d as f64);
        let (one, u) = (h1.interpolate(1.0)?, h1.interpolate(f("x^3 + x*y^2"))?);
        assert_close(Operator::new(&h1, [Term::robin(1.0)])?.form(&one, &one)?, area, format_args!("{filling:?}"));
        assert_close(h1.neumann(f("x"))?.dot(&one)?, area / 2.0, format_args!("{filling:?}"));
        let outflow = Term::custom_boundary(&h1, |_, u, n| Flux::value(u.gradient().dot(n)));
        assert_close(Operator::new(&h1, [outflow])?.form(&u, &one)?, 4.0, format_args!("∫ Δu on {filling:?}"));
        if filling == Everything {
            continue;
        }
        let field = f(&["x*y", "y^2 - x", "x*z"][..d].join(","));
        let (hdiv, hcurl) = (space(&mesh, Hdiv, 3)?, space(&mesh, Hcurl, 3)?);
        let divergence = if d == 2 { 1.5 } else { 2.0 };
        assert_close(hdiv.neumann(1.0)?.dot(&hdiv.interpolate(&field)?)?, divergence, format_args!("{filling:?}"));
        // The tangential part of x is x on all sides but the two across it, where it vanishes.
        let along = f(&["y", "0", "0"][..d].join(","));
        let expected = if d == 2 { 0.5 } else { 0.5 + 1.0 / 3.0 };
        assert_close(hcurl.neumann(along)?.dot(&hcurl.interpolate(&field)?)?, expected, format_args!("{filling:?}"));
    }
    Ok(())
}

#[test]
fn refining_and_splitting_keep_the_curved_measure_and_the_cells_conforming() -> Result<()> {
    for filling in FILLINGS {
        let d = filling.dimension();
        let mesh = filling.cells(2).mesh(2, 7, |[x, y, z]| [x + 0.2 * y * y, y + 0.1 * x * z, z - 0.1 * x * x])?;
        let finer = [mesh.refine(if d == 2 { 2 } else { 1 })?].into_iter().chain(mesh.split().ok());
        for (fine, family) in finer.flat_map(|fine| families(filling).map(move |family| (fine.clone(), family))) {
            assert_close(fine.measure()?, mesh.measure()?, format_args!("{filling:?}"));
            if family == H1 {
                let area = |mesh: &Mesh| space(mesh, H1, 4)?.neumann(1.0)?.sum();
                assert!((area(&fine)? - area(&mesh)?).abs() < 1e-9, "{filling:?} has a gap");
            }
            // These are polynomials of at most that order on the reference cells.
            let u = f(&if matches!(family, H1 | L2) { "x + y".into() } else { ["1", "-2", "3"][..d].join(",") });
            let space = space(&fine, family, if family == Hdiv { 4 } else { 2 })?;
            let error = space.l2_error(&space.interpolate(&u)?, &u)?;
            assert!(error < 1e-12, "{filling:?}, {space:?}: {error:e}");
        }
    }
    let pyramids = Everything.cells(2).mesh(1, 1, |x| x)?.refine(1)?;
    assert_eq!(pyramids.shapes(), [(Tetrahedron, 8 * 8 + 4 * 20), (Hexahedron, 16), (Prism, 32), (Pyramid, 6 * 20)]);
    Ok(())
}

#[test]
fn a_space_with_no_whole_element_splits_the_mesh_or_refuses_it() -> Result<()> {
    let mesh = Triangles.cells(1).mesh(1, 1, |x| x)?;
    let lobatto = Space::<f64>::builder(H1, 2).quadrature(Quadrature::Lobatto(3)).build(device(), &mesh)?;
    let high = space(&mesh, H1, 11)?;
    assert_eq!((lobatto.dofs(), high.mesh().cells()), (space(&mesh.split()?, H1, 2)?.dofs(), 6));
    assert!(high.mesh().notices().last().is_some_and(|notice| notice.ends_with("split into quadrilaterals")));
    assert_eq!(Operator::interpolation(&lobatto, &high)?.rows(), high.dofs());

    let pyramids = Everything.cells(2).mesh(1, 1, |x| x)?;
    for (family, order, words) in [(Hcurl, 1, "no element on pyramids"), (H1, 11, "cannot be split")] {
        assert!(space(&pyramids, family, order).unwrap_err().to_string().contains(words));
    }
    Ok(())
}

#[test]
fn a_triangle_on_half_of_a_quadrilateral_is_refused() {
    let corner = |k: u8| [0, 1, 2].map(|axis| f64::from(k >> axis & 1));
    let roof = [[4, 5, 7], [4, 7, 6]].map(|base| (Tetrahedron, [&base.map(corner)[..], &[[0.5, 0.5, 2.0]]].concat()));
    let cells = Cells([&[(Hexahedron, (0..8).map(corner).collect())], &roof[..]].concat());
    assert!(cells.mesh(1, 1, |x| x).unwrap_err().to_string().contains("covers half of a face"));
}

#[test]
fn multigrid_and_the_factorization_solve_on_every_shape() -> Result<()> {
    for (filling, side) in [(TrianglesAndQuadrilaterals, 12), (PrismsAndTetrahedra, 4), (Everything, 4)] {
        let mesh = filling.cells(side).mesh(1, 1, |x| x)?;
        for family in families(filling).filter(|&family| family != L2) {
            let space = space(&mesh, family, if family == H1 { 4 } else { 2 })?;
            let a = Operator::new(&space, [derivative_term(family, 1.0), Term::mass(1.0)])?;
            let exact = space.interpolate(polynomial(&space))?;
            let (b, walls) = (image(&a, &exact, false)?, space.dirichlet(polynomial(&space))?);
            for (preconditioner, most) in [(Preconditioner::Multigrid, 30), (Preconditioner::Direct, 3)] {
                let (mut solver, mut u) =
                    (Solver::builder(&a).dirichlet(&walls).preconditioner(preconditioner).build()?, space.zeros());
                let iterations = solver.solve(&b, &mut u)?.iterations();
                let error = space.l2_error(&u, polynomial(&space))?;
                assert!(
                    iterations <= most && error < 1e-7,
                    "{filling:?}, {space:?}: {iterations} iterations to {error:e}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn values_at_single_points_are_those_of_the_kernels() -> Result<()> {
    for (filling, geometry) in FILLINGS.into_iter().zip([1, 2, 1, 2, 1, 3, 2]) {
        let d = filling.dimension();
        let mesh = filling.cells(2).mesh(geometry, 3, |[x, y, z]| [x + 0.1 * y * y, y + 0.1 * x * (x + z), z])?;
        let copy = Space::builder(L2, 2).components(3).build(device(), &mesh)?;
        for family in families(filling) {
            let space = space(&mesh, family, 2)?;
            let (mut u, point) = (space.zeros(), &[0.31, 0.67, 0.78][..d]);
            let is_vector = space.components() > 1;
            u.write()?.copy_from_slice(&noise(space.dofs(), 1));
            let derivative =
                [(Hcurl, "curl"), (Hdiv, "div")].iter().find(|it| it.0 == family).map_or("grad", |it| it.1);
            let value = if is_vector { "@.x + 2*@.y" } else { "@" };
            let formula = |name| format!("{value}, norm({derivative}(@)), x").replace('@', name);
            let field = Field::new("v", &space)?;
            field.set(&u)?;
            let scope = sumfact::Scope::of(&space).field("v", &field)?;
            let by_kernel = copy.interpolate(scope.parse(&formula("v"))?)?;
            let by_point = copy.transfer(&space, &u, space.parse(&formula("u"))?)?;
            assert_same(by_point.read()?, by_kernel.read()?, format_args!("{filling:?}, {space:?}"));
            let work = space.point_load(f(&"1,2,3"[..2 * space.components() - 1]), point)?.dot(&u)?;
            let value = space.probe(&u, space.parse("u")?, point)?;
            assert_close(work, value.iter().zip(1..).map(|(u, c)| u * f64::from(c)).sum(), filling as u8);
        }
    }
    Ok(())
}

#[test]
fn extremes_pins_and_walls_are_found_on_every_shape() -> Result<()> {
    for filling in FILLINGS {
        let (d, mesh) = (filling.dimension(), filling.cells(2).mesh(1, 4, |x| turn(filling.dimension(), x))?);
        let (h1, [a, b, c]) = (space(&mesh, H1, 2)?, turn(d, [0.3, 0.6, if d == 3 { 0.8 } else { 0.0 }]));
        let u = h1.interpolate(f(&format!("(x - {a})^2 + (y - {b})^2 + (z - {c})^2")))?;
        let [low, high] = [h1.minimum(&u, h1.parse("u")?, None)?, h1.maximum(&u, h1.parse("u")?, None)?];
        assert!(low.value.abs() + (high.value - [0.85, 1.49][d - 2]).abs() < 1e-10, "{filling:?}: {low:?}, {high:?}");
        let low = h1.minimum(&u, h1.parse("u")?, Some("wall"))?;
        assert!((low.value - [0.09, 0.04][d - 2]).abs() < 1e-10, "{filling:?}: {low:?}");

        // The walls and a pin in the middle carry the load, and nothing passes through a wall.

        let solid: Space = Space::builder(H1, 3).components(d).slip("wall").build(device(), &mesh)?;
        let middle = turn(d, [0.5, 0.5, if d == 3 { 0.5 } else { 0.0 }]);
        let fixed = solid.constrain(&Supports::new().named_pin("pin", f(&"0,0,0"[..2 * d - 1]), &middle[..d]))?;
        let (a, b) = (Operator::new(&solid, [Term::elasticity([1.0, 1.0])])?, solid.source(f(&"1,2,3"[..2 * d - 1]))?);
        let (mut u, mut residual) = (solid.zeros(), solid.zeros());
        Solver::builder(&a).dirichlet(&fixed).preconditioner(Preconditioner::Direct).build()?.solve(&b, &mut u)?;
        a.apply(&u, &mut residual).and_then(|()| residual.add_scaled(-1.0, &b))?;
        let [walls, pin] = ["wall", "pin"].map(|it| Reaction::new(&solid, Some(&fixed), it)?.value(&residual));
        let (walls, pin) = (walls?, pin?);
        (0..d).for_each(|c| assert_close(walls[c] + pin[c], -1.0 - c as f64, format_args!("{filling:?}")));
        assert!(solid.probe(&u, solid.parse("norm(u)")?, &middle[..d])?[0] < 1e-14, "{filling:?}");
        assert!(solid.integral(&u, solid.parse("dot(u, n)^2")?, Some("wall"))?[0] < 1e-26, "{filling:?}");
    }
    Ok(())
}
