//! Custom terms, nonlinear problems, and coefficients that follow parameters and fields.

use sumfact::{
    Assembly, Coefficient, Device, DeviceOptions, ErrorKind, Family, Field, Flux, Mesh, Newton, Nonlinear, Operator,
    Outcome, Parameter, Preconditioner, Result, Solver, Space, Tensor, Term, Vector,
};
use sumfact_tests::{assert_close, assert_same, cube, device, displacements, f, image, random, space};

const ASSEMBLIES: [Assembly; 4] = [Assembly::Auto, Assembly::Partial, Assembly::Element, Assembly::None];

/// Asserts that two sums of terms give the same operator, transpose, diagonal and element matrices.
fn assert_alike(space: &Space, custom: Term, built_in: &[Term]) -> Result<()> {
    let results = |a: &Operator| -> Result<_> {
        let mut matrices = Vector::zeros(device(), space.mesh().cells() * space.cell_dofs(0)?.len().pow(2));
        a.element_matrices(&mut matrices)?;
        let u = random(space.dofs(), 1)?;
        Ok([image(a, &u, false)?, image(a, &u, true)?, a.diagonal()?, matrices])
    };
    let b = Operator::new(space, built_in.to_vec())?;
    let expected = results(&b)?;
    for assembly in ASSEMBLIES {
        let a = Operator::builder(space, [custom.clone()]).assembly(assembly).build()?;
        assert_eq!(a.is_symmetric(), b.is_symmetric(), "{space:?}");
        for (found, expected) in results(&a)?.iter().zip(&expected) {
            assert_same(found.read()?, expected.read()?, format_args!("{space:?}, {assembly}"));
        }
    }
    Ok(())
}

#[test]
fn terms_written_by_hand_match_the_built_in_ones() -> Result<()> {
    let h1 = space(&cube(3, 2, 2)?, Family::H1, 4)?;
    let diffusion = Term::custom(&h1, |p, u| Flux::gradient((1.0 + p.x) * u.gradient()));
    assert_alike(&h1, diffusion, &[Term::diffusion(f("1 + x"))])?;

    let mesh = cube(2, 3, 2)?;
    let (h1, k) = (space(&mesh, Family::H1, 2)?, Coefficient::from_fn(|[x, ..]| [[2.0, x], [-1.0, 3.0]]));
    let all = Term::custom(&h1, |p, u| {
        Flux::gradient(p.tensor(&k) * u.gradient()) + Flux::value(p.vector([p.y, -p.x]).dot(u.gradient()) + u.value())
    });
    assert_alike(&h1, all, &[Term::diffusion(&k), Term::convection(f("y, -x")), Term::mass(1.0)])?;

    for mesh in [mesh, cube(3, 2, 1)?] {
        let [hcurl, hdiv] = [space(&mesh, Family::Hcurl, 2)?, space(&mesh, Family::Hdiv, 2)?];
        let maxwell = Term::custom(&hcurl, |p, u| Flux::curl(u.curl() / 2.0) + Flux::vector(p.x.exp() * u.vector()));
        assert_alike(&hcurl, maxwell, &[Term::curl_curl(0.5), Term::mass(f("exp(x)"))])?;
        assert_alike(&hdiv, Term::custom(&hdiv, |_, u| Flux::divergence(u.divergence())), &[Term::div_div(1.0)])?;
        let solid = displacements(&mesh, 2)?;
        let hooke = Term::custom(&solid, |p, u| {
            Flux::divergence(2.0 * u.divergence())
                + Flux::gradient((1.0 + p.y) * (u.gradient() + u.gradient().transpose()))
        });
        assert_alike(&solid, hooke, &[Term::elasticity(f("2, 1 + y"))])?;
    }
    Ok(())
}

#[test]
fn elasticity_written_by_hand_is_solved_like_the_built_in_term() -> Result<()> {
    let solid = displacements(&cube(3, 7, 1)?, 2)?;
    let hooke = Term::custom(&solid, |p, u| {
        let strain = 0.5 * (u.gradient() + u.gradient().transpose());
        Flux::gradient(2.0 * strain.trace() * p.identity(3) + 2.0 * (1.0 + p.y) * strain)
    });
    let clamp = solid.dirichlet(Coefficient::piecewise().on("xmin", 0.0))?;
    // With no clamp, the six rigid motions are a null space, against which this load balances.
    let b =
        image(&Operator::new(&solid, [Term::elasticity([1.0, 1.0])])?, &solid.interpolate(f("x*y, z^2, x"))?, false)?;
    for dirichlet in [Some(&clamp), None] {
        let [custom, built_in] = [hooke.clone(), Term::elasticity(f("2, 1 + y"))].map(|term| -> Result<_> {
            let (a, mut u) = (Operator::new(&solid, [term])?, solid.zeros());
            let builder = dirichlet.into_iter().fold(Solver::builder(&a), |builder, clamp| builder.dirichlet(clamp));
            let report = builder.build()?.solve(&b, &mut u)?;
            Ok(((report.method(), report.preconditioner(), report.iterations(), report.notices().to_vec()), u))
        });
        let (custom, built_in) = (custom?, built_in?);
        assert_eq!(custom.0, built_in.0);
        assert_eq!((custom.0.1, custom.0.3.is_empty()), (Preconditioner::Multigrid, dirichlet.is_some()));
        assert_same(custom.1.read()?, built_in.1.read()?, "the displacement");
    }
    Ok(())
}

#[test]
fn a_custom_term_may_lead_to_another_space() -> Result<()> {
    let mesh = cube(3, 2, 1)?;
    let (velocity, pressure) = (displacements(&mesh, 2)?, space(&mesh, Family::L2, 1)?);
    let term =
        Term::custom(&velocity, |p, u| Flux::value(u.divergence() + u.curl().cross(p.vector([1.0, 0.0, 0.0])).at(1)));
    let b = Operator::builder(&velocity, [term]).test_space(&pressure).build()?;
    let found = b.form(&velocity.interpolate(f("2*x - y, 4*x, 7*z"))?, &pressure.interpolate(1.0)?)?;
    assert_close(found, 9.0 + 5.0, "the divergence and the last entry of the curl");
    Ok(())
}

#[test]
fn symmetry_is_claimed_only_where_it_holds_everywhere() -> Result<()> {
    let h1 = space(&cube(2, 2, 1)?, Family::H1, 2)?;
    for (skew, symmetric) in [(0.0, true), (1e-300, false)] {
        let term = Term::custom(&h1, |p, u| {
            let mixed = p.x.less(-1e9).select(skew, 0.0) + p.x.sin() * p.y + p.y;
            Flux::gradient(p.matrix([[p.x, mixed], [(p.x.sin() + 1.0) * p.y, p.y]]) * u.gradient())
        });
        assert_eq!(Operator::new(&h1, [term])?.is_symmetric(), symmetric);
    }
    Ok(())
}

fn soap(space: &Space) -> Term {
    Term::custom(space, |_, u| Flux::gradient(u.gradient() / (1.0 + u.gradient().dot(u.gradient())).sqrt()))
}

fn rubber(space: &Space) -> Term {
    Term::custom(space, |p, u| {
        let f = p.identity(space.components()) + u.gradient();
        Flux::gradient(f + (2.0 * f.determinant().ln() - 1.0) * f.inverse().transpose())
    })
}

#[test]
fn jacobians_agree_with_finite_differences_at_each_new_state() -> Result<()> {
    let (plane, box_) = (cube(2, 2, 2)?, cube(3, 2, 1)?);
    let (h1, solid, edges) = (space(&plane, Family::H1, 3)?, displacements(&box_, 2)?, space(&box_, Family::Hcurl, 1)?);
    let flow = Term::custom(&h1, |p, u| {
        let (value, slope) = (u.value(), u.gradient());
        let flux = Tensor::select(p.x.less(0.5), value.exp() * slope, p.vector([value * value, slope.at(0).sin()]));
        Flux::gradient(flux) + Flux::value(value * slope.at(1))
    });
    let iron = Term::custom(&edges, |_, u| Flux::curl((1.0 + u.curl().dot(u.curl())).pow(1.3) * u.curl()));
    let cases = [
        (&h1, vec![soap(&h1), Term::robin(2.0)], true),
        (&h1, vec![flow, Term::mass(1.0)], false),
        (&solid, vec![rubber(&solid)], true),
        (&edges, vec![iron], true),
    ];
    for (space, terms, symmetric) in cases {
        let (problem, direction) = (Nonlinear::new(space, terms)?, random(space.dofs(), 1)?);
        for seed in [2, 3] {
            let mut u = random(space.dofs(), seed)?;
            u.scale(0.02)?;
            let jacobian = problem.jacobian(&u)?;
            let mut difference = image(jacobian, &direction, false)?;
            let size = difference.norm()?;
            for h in [1e-7, -1e-7] {
                let (mut moved, mut r) = (u.try_clone()?, space.zeros());
                moved.add_scaled(h, &direction)?;
                problem.residual(&moved, &mut r)?;
                difference.add_scaled(-0.5 / h, &r)?;
            }
            assert!(difference.norm()? < 1e-8 * size, "{space:?}: off by {}", difference.norm()? / size);
            assert_eq!(jacobian.is_symmetric(), symmetric, "{space:?}");
            let diagonal: Vec<_> = jacobian.to_sparse()?.entries().filter(|e| e.0 == e.1).map(|e| e.2).collect();
            assert_same(jacobian.diagonal()?.read()?, &diagonal, "the diagonal");
        }
    }
    Ok(())
}

#[test]
fn newton_converges_quadratically_with_jacobi_and_multigrid() -> Result<()> {
    let mesh = cube(2, 6, 1)?;
    let (h1, solid) = (space(&mesh, Family::H1, 4)?, displacements(&mesh, 3)?);
    for (space, term, walls) in [(&h1, soap(&h1), "log(cos(y)/cos(x))"), (&solid, rubber(&solid), "x*y/2, -x*x/3")] {
        let (problem, walls) = (Nonlinear::new(space, [term])?, space.dirichlet(f(walls))?);
        let mut work = Vec::new();
        for preconditioner in [Preconditioner::Jacobi, Preconditioner::Multigrid] {
            let (mut newton, mut u) =
                (Newton::new(&problem).dirichlet(&walls).preconditioner(preconditioner), space.zeros());
            let report = newton.solve(&space.zeros(), &mut u)?;
            // The first step only carries the boundary values in, and the last stops at the tolerance.
            let r = &report.residuals()[1..report.iterations()];
            let [a, b, c] = r[r.len() - 3..] else { unreachable!() };
            assert!(c < 1e-5 && (c / b).ln() / (b / a).ln() > 1.7, "{preconditioner}: {:?}", report.residuals());
            let again = newton.solve(&space.zeros(), &mut u)?;
            assert!(again.iterations() <= 3, "from the solution: {again}");
            work.push(report.linear_iterations());
        }
        assert!(3 * work[1] < work[0], "{work:?}");
    }
    Ok(())
}

#[test]
fn the_line_search_rescues_a_far_guess_and_reports_a_problem_with_no_solution() -> Result<()> {
    let l2 = space(&cube(1, 3, 1)?, Family::L2, 1)?;
    let problem = Nonlinear::new(&l2, [Term::custom(&l2, |_, u| Flux::value(u.value().atan()))])?;
    // Full steps diverge from |u| > 1.4.
    let mut u = l2.interpolate(10.0)?;
    Newton::new(&problem).solve(&l2.source(0.5)?, &mut u)?;
    assert!(l2.l2_error(&u, 0.5_f64.tan())? < 1e-9);
    let error = Newton::new(&problem).solve(&l2.source(2.0)?, &mut u).unwrap_err();
    assert!(error.kind() == ErrorKind::Solver && error.to_string().contains("start nearer"), "{error}");
    u.fill(f64::NAN)?;
    assert_eq!(Newton::new(&problem).attempt(&l2.zeros(), &mut u)?.outcome(), Outcome::NotFinite);
    Ok(())
}

#[test]
fn newton_leaves_a_state_at_which_the_jacobian_is_singular() -> Result<()> {
    // At u = 0, the Jacobian of −Δu + u³ with no flux cannot reach the mean of the source. At the solution it can.
    let (h1, exact) = (space(&Mesh::unit_box([3, 2])?, Family::H1, 3)?, "1 + x^2*(3 - 2*x)");
    let cubic = Term::custom(&h1, |_, u| Flux::value(u.value().pow(3.0)));
    let (problem, b) =
        (Nonlinear::new(&h1, [Term::diffusion(1.0), cubic])?, h1.source(f(&format!("12*x - 6 + ({exact})^3")))?);
    let mut u = vec![0.0; h1.dofs()];
    Newton::new(&problem).solve(b.read()?, &mut u[..])?;
    assert!(h1.l2_error(&Vector::from_slice(device(), &u)?, f(exact))? < 1e-9);
    Ok(())
}

#[test]
fn newton_solves_a_pure_neumann_problem_only_if_its_data_balances() -> Result<()> {
    // The flux of u = x is 2, and every Jacobian leaves the constants free.
    let h1 = space(&Mesh::unit_box([3, 2])?, Family::H1, 2)?;
    let stiffening = |offset: f64| {
        let term = Term::custom(&h1, |p, u| {
            Flux::gradient((1.0 + u.gradient().dot(u.gradient())) * u.gradient() - p.vector([offset, 0.0]))
        });
        Nonlinear::new(&h1, [term])
    };
    let fluxes = |right| h1.neumann(Coefficient::piecewise().on("xmin", -2.0).on("xmax", right));
    for (problem, b) in [(stiffening(0.0)?, fluxes(2.0)?), (stiffening(2.0)?, h1.zeros())] {
        let (mut newton, mut u) = (Newton::new(&problem), h1.interpolate(3.0)?);
        // The second solve starts at the solution, where the residual is rounding and does not balance.
        for _ in 0..2 {
            newton.solve(&b, &mut u)?;
            assert!(h1.l2_error(&u, f("x + 2.5"))? < 1e-9, "the steps keep the mean of the guess");
        }
    }
    let report = Newton::new(&stiffening(0.0)?).attempt(&fluxes(3.0)?, &mut h1.zeros())?;
    assert_eq!(report.outcome(), Outcome::Stagnation, "more flows in than out: {report}");
    Ok(())
}

#[test]
fn nothing_stored_outlives_a_change_of_a_parameter_or_a_field() -> Result<()> {
    for mesh in [Mesh::unit_box([3, 2])?, cube(2, 3, 1)?] {
        let (h1, constants) = (space(&mesh, Family::H1, 3)?, space(&mesh, Family::L2, 0)?);
        let (t, w, c) = (Parameter::new(0.0), Field::new("w", &h1)?, Field::new("c", &constants)?);
        let slope = Coefficient::tensor(|p| p.field(&w).gradient());
        let sums = [
            vec![Term::diffusion(Coefficient::scalar(|p| 1.0 / p.parameter(&t))), Term::mass(&t)],
            vec![Term::mass(&c)],
            vec![Term::convection(slope), Term::robin(&w)],
        ];
        let build =
            |assembly| sums.clone().map(|terms| Operator::builder(&h1, terms).assembly(assembly).build().unwrap());
        let (operators, u) = (ASSEMBLIES.map(build), random(h1.dofs(), 1)?);
        let g = Coefficient::scalar(|p| p.parameter(&t) * p.x);
        let mut loads = [h1.tracked_source(&w)?, h1.tracked_neumann(&w)?, h1.tracked_interpolant(&g)?];
        let mut walls = h1.dirichlet(&g)?;
        for value in [2.0, 5.0, 3.0] {
            let now = Coefficient::scalar(|p| value * p.x);
            t.set(value);
            w.set(&h1.interpolate(&now)?)?;
            c.set(&constants.interpolate(value)?)?;
            let fixed = [
                vec![Term::diffusion(1.0 / value), Term::mass(value)],
                vec![Term::mass(value)],
                vec![Term::convection([value, 0.0]), Term::robin(&now)],
            ];
            for (number, terms) in fixed.into_iter().enumerate() {
                let expected = image(&Operator::new(&h1, terms)?, &u, false)?;
                for a in operators.iter().map(|all| &all[number]) {
                    assert_same(
                        image(a, &u, false)?.read()?,
                        expected.read()?,
                        format_args!("{number}, {}", a.assembly()),
                    );
                }
            }
            for (load, expected) in loads.iter_mut().zip([h1.source(&now)?, h1.neumann(&now)?, h1.interpolate(&now)?]) {
                assert_same(load.current()?.read()?, expected.read()?, "a tracked vector");
            }
            assert_same(walls.values()?.read()?, h1.dirichlet(&now)?.values()?.read()?, "the Dirichlet data");
        }
        t.set(f64::NAN);
        assert_eq!(walls.values().unwrap_err().kind(), ErrorKind::Expression);
    }
    Ok(())
}

#[test]
fn a_wrong_shape_is_an_error_that_names_the_field() -> Result<()> {
    let mesh = cube(2, 2, 1)?;
    let (h1, edges) = (space(&mesh, Family::H1, 2)?, space(&mesh, Family::Hcurl, 1)?);
    let colour = Field::new("colour", &Space::<f64>::builder(Family::L2, 1).components(3).build(device(), &mesh)?)?;
    let (e, own) = (Field::new("e", &edges)?, Field::new("own", &h1)?);
    let far = Field::new("far", &space(&cube(2, 2, 1)?, Family::H1, 1)?)?;
    let single = Field::new("single", &Space::<f32>::h1(device(), &mesh, 1)?)?;
    let by_region = Coefficient::piecewise().on(1, 2.0);
    let cases = [
        (Term::custom(&h1, |p, u| Flux::gradient(u.value() * p.field(&colour).vector())), "field `colour`, but for h1"),
        (Term::custom(&h1, |p, u| Flux::value(u.gradient().dot(p.field(&colour).vector()))), "3 from field `colour`"),
        (Term::custom(&h1, |p, u| Flux::value(u.value() * p.field(&colour).value())), "`colour`; use `vector`"),
        (Term::custom(&h1, |p, u| Flux::gradient(p.field(&e).gradient() * u.gradient())), "field `e`: hcurl"),
        (Term::custom(&h1, |_, u| Flux::value(u.gradient().at(2))), "a vector of 2 from the unknown"),
        (Term::custom(&h1, |_, u| Flux::gradient(u.gradient().inverse())), "square matrix"),
        (Term::custom(&h1, |_, u| Flux::curl(u.gradient())), "the test function: h1"),
        (Term::custom(&edges, |_, u| Flux::vector(u.vector())), "unknown is hcurl"),
        (Term::mass(&far), "field `far` of another mesh"),
        (Term::mass(&single), "field `single` is of another device or precision"),
        (Term::custom_boundary(&h1, |p, u, _| Flux::value(p.scalar(&by_region) * u.value())), "its own term"),
    ];
    for (term, words) in cases {
        for error in [Operator::new(&h1, [term.clone()]).unwrap_err(), Nonlinear::new(&h1, [term]).unwrap_err()] {
            assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "{error}");
        }
    }
    let affine = Term::custom(&h1, |_, u| Flux::value(u.value() + 1.0));
    for term in [soap(&h1), affine, Term::custom(&h1, |_, u| Flux::value(u.value().floor()))] {
        assert!(Operator::new(&h1, [term]).unwrap_err().to_string().contains("use `Nonlinear`"));
    }

    assert!(own.set(&edges.zeros()).unwrap_err().to_string().contains("field `own`"));
    Ok(())
}

/// Asserts that the steps after the first compile, allocate and upload nothing, and fetch only a few scalars at once.
fn assert_steady(device: &Device, mut step: impl FnMut(f64) -> Result<()>) -> Result<()> {
    step(0.01)?;
    let first = device.counters();
    (2..=100).try_for_each(|number| step(0.01 * f64::from(number)))?;
    let last = device.counters();
    let [before, after] = [first, last].map(|c| (c.compilations, c.allocated_bytes, c.uploads));
    assert_eq!(before, after);
    let (copies, bytes) = (last.downloads - first.downloads, last.downloaded_bytes - first.downloaded_bytes);
    // An iteration of CG fetches its four sums together.
    assert!(copies > 0 && bytes <= 4 * 8 * copies, "{bytes} bytes in {copies} copies");
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL device"]
fn a_hundred_steps_compile_nothing_after_the_first_and_move_only_scalars() -> Result<()> {
    // With no cache on disk, every new kernel counts as a compilation.
    let device = DeviceOptions::default().backend("opencl").open()?;
    let h1 = Space::<f64>::h1(&device, &Mesh::unit_box([2, 2])?, 2)?;
    let (t, before) = (Parameter::new(0.0), Field::new("before", &h1)?);
    // Implicit Euler is exact for u = t (1 + x), and the conductivity leaves a linear function alone.
    let exact = Coefficient::scalar(|p| p.parameter(&t) * (1.0 + p.x));
    let walls = h1.dirichlet(&exact)?;
    let mut b = h1.tracked_source(Coefficient::scalar(|p| 100.0 * p.field(&before).value() + 1.0 + p.x))?;
    let a = Operator::new(&h1, [Term::mass(100.0), Term::diffusion(Coefficient::scalar(|p| p.y + p.parameter(&t)))])?;
    let mut solver = Solver::builder(&a).dirichlet(&walls).tolerance(1e-12).build()?;
    let problem = Nonlinear::new(&h1, [Term::mass(100.0), soap(&h1)])?;
    let mut newton = Newton::new(&problem).dirichlet(&walls);
    for is_linear in [true, false] {
        let mut u = h1.zeros();
        assert_steady(&device, |time| {
            t.set(time);
            before.set(&u)?;
            if is_linear {
                solver.solve(b.current()?, &mut u).map(drop)
            } else {
                newton.solve(b.current()?, &mut u).map(drop)
            }
        })?;
        assert!(h1.l2_error(&u, &exact)? < 1e-9);
    }
    Ok(())
}
