//! A soap film on a bent frame: div(∇u / √(1 + |∇u|²)) = 0. The answer is Scherk's surface.

use sumfact::{Coefficient, Device, Flux, Mesh, Newton, Nonlinear, Space, Term};

fn main() -> sumfact::Result<()> {
    let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([6, 6])?, 4)?;
    let tension = Term::custom(&space, |_, u| {
        let slope = u.gradient();
        Flux::gradient(slope / (1.0 + slope.dot(slope)).sqrt())
    });
    let film = Nonlinear::new(&space, [tension])?;
    let scherk = Coefficient::scalar(|p| (p.y.cos() / p.x.cos()).ln());

    let mut u = space.zeros();
    let report = Newton::new(&film).dirichlet(&space.dirichlet(&scherk)?).solve(&space.zeros(), &mut u)?;

    let error = space.l2_error(&u, &scherk)?;
    println!("{report}\nL2 error {error:.1e} on {}", space.device());
    assert!(error < 1e-6, "this is not Scherk's surface");
    Ok(())
}
