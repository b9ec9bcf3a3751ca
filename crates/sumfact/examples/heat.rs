//! Heat flow, ∂u/∂t = div(κ ∇u), with a conductivity κ = 1 + t and wall temperatures that change in time.
//!
//! It writes `heat.pvd` for ParaView, into the folder that is its argument or else a new temporary one.

use std::path::PathBuf;
use sumfact::{Coefficient, Device, Mesh, Parameter, Series, Space, Stepper, Term, Vtu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = match std::env::args_os().nth(1) {
        Some(folder) => PathBuf::from(folder),
        None => tempfile::Builder::new().prefix("sumfact-heat-").tempdir()?.keep(),
    };
    std::fs::create_dir_all(&folder)?;
    let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4, 4])?, 3)?;
    let (time, path) = (Parameter::new(0.0), folder.join("heat.pvd"));
    let exact = Coefficient::scalar(|p| (1.0 - (1.0 + p.parameter(&time)).pow(2.0)).exp() * p.x.sin() * p.y.cos());
    let conductivity = Coefficient::scalar(|p| 1.0 + p.parameter(&time));

    let heat = Stepper::builder(&space, [Term::diffusion(conductivity)]).capacity(1.0).time(&time).step(0.005);
    let mut heat = heat.dirichlet(&space.dirichlet(&exact)?).initial(space.interpolate(&exact)?).until(0.5)?;
    let mut series = Series::new(&path, space.mesh())?;
    loop {
        if heat.steps() % 10 == 0 {
            series.write(heat.time(), &Vtu::new().field("temperature", &space, heat.solution())?)?;
        }
        if !heat.advance()? {
            break;
        }
    }

    let error = space.l2_error(heat.solution(), &exact)?;
    println!("wrote {}\nL2 error {error:.1e} on {}", path.display(), space.device());
    assert!(error < 1e-5, "the temperature is wrong");
    Ok(())
}
