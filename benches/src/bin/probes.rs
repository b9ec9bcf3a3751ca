//! The time that a million probes take at random points, in meshes of ten thousand and of a million cells.

use std::time::Instant;
use sumfact::{Coefficient, Device, Mesh, Result, Space};

const PROBES: usize = 1_000_000;

fn main() -> Result<()> {
    println!("    cells  microseconds a probe: to locate, with the index, and to evaluate at order 2");
    let mut random = fastrand::Rng::with_seed(1);
    for cells in [&[100, 100][..], &[1000, 1000], &[22, 22, 21], &[100, 100, 100]] {
        let mesh = Mesh::unit_box(cells)?;
        let space = Space::<f64>::h1(&Device::cpu(), &mesh, 2)?;
        let u = space.interpolate(Coefficient::scalar(|p| p.x * p.y))?;
        let points: Vec<_> = (0..PROBES * cells.len()).map(|_| random.f64()).collect();
        let start = Instant::now();
        let found = mesh.locate(&points)?;
        let located = start.elapsed();
        let values = space.probes(&u, Coefficient::unknown(&space), &found)?;
        let [locating, evaluating] =
            [located, start.elapsed() - located].map(|time| 1e6 * time.as_secs_f64() / PROBES as f64);
        assert!(values.iter().zip(points.chunks(cells.len())).all(|(value, x)| (value - x[0] * x[1]).abs() < 1e-12));
        println!(
            "{:9} in {}D: {locating:.2} + {evaluating:.2} = {:.2}",
            mesh.cells(),
            cells.len(),
            locating + evaluating
        );
    }
    Ok(())
}
