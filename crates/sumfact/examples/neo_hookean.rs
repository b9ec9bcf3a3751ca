//! A cube of compressible rubber on three rollers, pulled to almost twice its length. Its free sides draw in.

use sumfact::{Coefficient, Device, Family, Flux, Mesh, Newton, Nonlinear, Space, Term};

const MU: f64 = 1.0;
const LAMBDA: f64 = 2.0;

fn main() -> sumfact::Result<()> {
    let space =
        Space::<f64>::builder(Family::H1, 2).components(3).build(&Device::from_env()?, &Mesh::unit_box([2; 3])?)?;
    let stress = Term::custom(&space, |p, u| {
        let f = p.identity(3) + u.gradient();
        let f_inverse_t = f.inverse().transpose();
        Flux::gradient(MU * (f - f_inverse_t) + LAMBDA * f.determinant().ln() * f_inverse_t)
    });
    let rubber = Nonlinear::new(&space, [stress])?;

    // Under F = diag(a, b, b) the sides are free of stress if μ (b² − 1) + λ ln(a b²) = 0.
    let b: f64 = 0.8;
    let a = (MU * (1.0 - b * b) / LAMBDA).exp() / (b * b);
    let supports = Coefficient::piecewise()
        .on("xmin", [Some(0.0), None, None])
        .on("ymin", [None, Some(0.0), None])
        .on("zmin", [None, None, Some(0.0)])
        .on("xmax", [Some(a - 1.0), None, None]);

    let mut u = space.zeros();
    let report = Newton::new(&rubber).dirichlet(&space.dirichlet(supports)?).solve(&space.zeros(), &mut u)?;

    let error = space.l2_error(&u, Coefficient::vector(|p| [(a - 1.0) * p.x, (b - 1.0) * p.y, (b - 1.0) * p.z]))?;
    println!("{report}\nL2 error {error:.1e} at a stretch of {a:.3} on {}", space.device());
    assert!(error < 1e-9, "the sides have not drawn in as they should");
    Ok(())
}
