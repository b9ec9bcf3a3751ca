//! Heat flow, ∂u/∂t = div(κ ∇u), with a conductivity κ = 1 + t and wall temperatures that change in time.
//!
//! It writes `heat.pvd` for ParaView, into the folder that is its argument or else a new temporary one.

use std::path::PathBuf;
use sumfact::{Coefficient, Device, Field, Mesh, Operator, Parameter, Solver, Space, Term, Vtu};

const STEPS: u32 = 100;
const DT: f64 = 0.005;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = match std::env::args_os().nth(1) {
        Some(folder) => PathBuf::from(folder),
        None => tempfile::Builder::new().prefix("sumfact-heat-").tempdir()?.keep(),
    };
    std::fs::create_dir_all(&folder)?;
    let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4, 4])?, 3)?;
    let (time, before) = (Parameter::new(0.0), Field::new("temperature", &space)?);
    let exact = Coefficient::scalar(|p| (1.0 - (1.0 + p.parameter(&time)).pow(2.0)).exp() * p.x.sin() * p.y.cos());
    let mut u = space.interpolate(&exact)?;

    // The midpoint rule: an implicit half step leads to `middle`, and the same change again to the end of the step.
    let conductivity = Coefficient::scalar(|p| 1.0 + p.parameter(&time));
    let a = Operator::new(&space, [Term::mass(2.0 / DT), Term::diffusion(conductivity)])?;
    let mut b = space.tracked_source(Coefficient::scalar(|p| 2.0 / DT * p.field(&before).value()))?;
    let mut solver = Solver::builder(&a).dirichlet(&space.dirichlet(&exact)?).build()?;
    let (mut middle, mut frames) = (u.try_clone()?, String::new());
    for step in 0..=STEPS {
        let t = f64::from(step) * DT;
        if step > 0 {
            time.set(t - DT / 2.0);
            before.set(&u)?;
            solver.solve(b.current()?, &mut middle)?;
            u.scale(-1.0)?;
            u.add_scaled(2.0, &middle)?;
        }
        if step % 10 == 0 {
            let file = format!("heat-{step:03}.vtu");
            Vtu::new().field("temperature", &space, &u)?.write(folder.join(&file))?;
            frames += &format!("<DataSet timestep=\"{t}\" file=\"{file}\"/>\n");
        }
    }
    let series = folder.join("heat.pvd");
    std::fs::write(
        &series,
        format!("<VTKFile type=\"Collection\">\n<Collection>\n{frames}</Collection>\n</VTKFile>\n"),
    )?;

    time.set(f64::from(STEPS) * DT);
    let error = space.l2_error(&u, &exact)?;
    println!("wrote {}\nL2 error {error:.1e} on {}", series.display(), space.device());
    assert!(error < 1e-5, "the temperature is wrong");
    Ok(())
}
