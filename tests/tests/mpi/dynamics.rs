//! Eigenvalues and time steps on a divided mesh.

use crate::{assert_alike, meshes, on_ranks};
use sumfact::{Coefficient, Eigensolver, Family, Operator, Parameter, Preconditioner, Scope, Space, Stepper, Term};

on_ranks! {
    fn eigenvalues_do_not_depend_on_the_division(device on [3]) {
        // Two cells leave a rank with none.
        for (name, family, components, term, near, choice) in [
            ("4x3", Family::H1, 2, Term::elasticity([1.0, 1.0]), 0.0, Preconditioner::Multigrid),
            ("3x3", Family::Hcurl, 1, Term::curl_curl(1.0), 0.0, Preconditioner::Auto),
            ("2x1", Family::H1, 1, Term::diffusion(1.0), 50.0, Preconditioner::Auto),
        ] {
            let both = meshes(&device, name, 0)?.map(|mesh| {
                let space = Space::<f64>::builder(family, 3).components(components).build(&device, &mesh)?;
                let (a, m) = (Operator::new(&space, [term.clone()])?, Operator::new(&space, [Term::mass(1.0)])?);
                Ok(Eigensolver::new(&a, &m).near(near).preconditioner(choice).solve(5)?.eigenvalues().to_vec())
            });
            assert_alike(both, 1e-9, name)?;
        }
        Ok(())
    }

    fn time_steps_do_not_depend_on_the_division(device on [3]) {
        for (name, density) in [("4x3", 0.0), ("2x1", 1.0)] {
            let both = meshes(&device, name, 0)?.map(|mesh| {
                let (space, time) = (Space::<f64>::h1(&device, &mesh, 2)?, Parameter::new(0.0));
                let scope = Scope::of(&space).define("t", &time)?;
                let wall = space.dirichlet(Coefficient::piecewise().on("xmin", scope.parse("t^2 * y")?))?;
                let builder = Stepper::builder(&space, [Term::diffusion(scope.parse("1 + u^2")?)]).time(&time);
                let mut stepper = builder.capacity(1.0).density(density).dirichlet(&wall).tolerance(1e-3).until(0.5)?;
                while stepper.advance()? {}
                Ok(vec![space.l2_norm(stepper.solution())?, stepper.residual()?.sum()?, stepper.steps() as f64])
            });
            assert_alike(both, 1e-6, name)?;
        }
        Ok(())
    }
}
