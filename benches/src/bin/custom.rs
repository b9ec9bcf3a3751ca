//! The speed of diffusion at order 4 on the CPU, as a custom term and as the built-in one.
//!
//! `cargo run --release -p sumfact-benches --bin custom`

use std::time::Instant;
use sumfact::{Coefficient, Device, Flux, Mesh, Nonlinear, Operator, Result, Space, Term};

fn main() -> Result<()> {
    let space = Space::<f64>::h1(&Device::cpu(), &Mesh::unit_box([24; 3])?, 4)?;
    let (u, mut y) = (space.interpolate(Coefficient::scalar(|p| (p.x * p.y + p.z).sin()))?, space.zeros());
    let k = Coefficient::scalar(|p| 1.0 + p.x * p.y * p.z);
    let by_hand = Term::custom(&space, |p, u| Flux::gradient(p.scalar(&k) * u.gradient()));
    let built_in = Operator::new(&space, [Term::diffusion(&k)])?;
    let custom = Operator::new(&space, [by_hand.clone()])?;
    let nonlinear = Nonlinear::new(&space, [by_hand])?;

    // The three take turns, so that a busy moment slows them alike.
    let mut best = [f64::INFINITY; 3];
    for case in (0..3).cycle().take(3 * 30) {
        let start = Instant::now();
        match case {
            0 => built_in.apply(&u, &mut y),
            1 => custom.apply(&u, &mut y),
            _ => nonlinear.residual(&u, &mut y),
        }?;
        best[case] = best[case].min(start.elapsed().as_secs_f64());
    }
    println!("{} unknowns on {}", space.dofs(), space.device());
    for (name, seconds) in ["built-in operator", "custom operator", "custom residual"].into_iter().zip(best) {
        let (rate, share) = (space.dofs() as f64 / seconds / 1e6, 100.0 * best[0] / seconds);
        println!("{name:17} {rate:6.1} million unknowns/s {share:4.0}%");
    }
    Ok(())
}
