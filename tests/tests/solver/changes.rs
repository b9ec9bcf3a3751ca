//! A solver follows the parameters and fields of its operator.

use sumfact::{Family, Field, Mesh, Operator, Parameter, Preconditioner, Result, Solver, Term};
use sumfact_tests::{f, space};

const ALL: [Preconditioner; 3] = [Preconditioner::Jacobi, Preconditioner::Multigrid, Preconditioner::Direct];

#[test]
fn the_null_space_comes_and_goes_with_a_parameter() -> Result<()> {
    let (space, c) = (space(&Mesh::unit_box([6, 5])?, Family::H1, 3)?, Parameter::new(0.0));
    let a = Operator::new(&space, [Term::diffusion(1.0), Term::mass(&c)])?;
    for preconditioner in ALL {
        let mut solver = Solver::builder(&a).preconditioner(preconditioner).build()?;
        for (value, mean) in [(1.0, 5.0), (0.0, 0.0), (1e-3, 5.0), (0.0, 0.0)] {
            c.set(value);
            let (exact, mut u) = (format!("{mean} + x^2*(3 - 2*x) - 0.5"), space.interpolate(1.0)?);
            let report = solver.solve(&space.source(f(&format!("12*x - 6 + {value}*({exact})")))?, &mut u)?;
            assert!(space.l2_error(&u, f(&exact))? < 1e-7, "{value}: {report}");
            assert_eq!(report.notices().is_empty(), value != 0.0);
        }
    }
    Ok(())
}

#[test]
fn the_preconditioner_is_as_good_as_a_new_one() -> Result<()> {
    let mesh = Mesh::unit_box([12, 12])?;
    let (h1, constants) = (space(&mesh, Family::H1, 2)?, space(&mesh, Family::L2, 0)?);
    let (k, walls, b) = (Field::new("k", &constants)?, h1.dirichlet(0.0)?, h1.source(1.0)?);
    let a = Operator::new(&h1, [Term::diffusion(&k)])?;
    for preconditioner in ALL {
        let build = || Solver::builder(&a).dirichlet(&walls).preconditioner(preconditioner).build();
        k.set(&constants.zeros())?;
        let mut kept = build()?;
        for values in ["1", "1 + 1e8*(abs(x - 0.5) < 0.25)*(abs(y - 0.5) < 0.25)", "exp(9*x)", "exp(9*y)"] {
            k.set(&constants.interpolate(f(values))?)?;
            let (mut old, mut new) = (h1.zeros(), h1.zeros());
            let reports = [kept.solve(&b, &mut old)?, build()?.solve(&b, &mut new)?];
            assert_eq!(reports[0].iterations(), reports[1].iterations(), "{values}: {reports:?}");
            old.add_scaled(-1.0, &new)?;
            assert!(old.norm()? <= 1e-9 * new.norm()?, "{values}");
        }
    }
    Ok(())
}
