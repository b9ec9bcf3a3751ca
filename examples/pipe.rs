use sumfact::{Coefficient, Device, Mesh, Operator, Solver, Space, Term, Vtu};

fn main() -> sumfact::Result<()> {
    let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::read("examples/pipe.msh")?, 4)?;
    let conductivity = Coefficient::piecewise().on("steel", 50.0).on("wool", 0.04);
    let cooling = Coefficient::piecewise().on("air", 10.0);
    let a = Operator::new(&space, [Term::diffusion(conductivity), Term::robin(&cooling)])?;
    let steam = space.dirichlet(Coefficient::piecewise().on("steam", 130.0))?;

    let mut u = space.zeros();
    let report = Solver::builder(&a).dirichlet(&steam).build()?.solve(&space.zeros(), &mut u)?;
    Vtu::new().field("u", &space, &u)?.write("pipe.vtu")?;

    let loss = space.integral(&u, space.parse("10 * u")?, Some("air"))?[0];
    println!("{loss:.3} W/m after {} iterations", report.iterations());
    assert!((loss - 42.206).abs() < 0.005);
    Ok(())
}
