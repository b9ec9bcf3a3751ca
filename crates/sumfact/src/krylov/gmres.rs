//! One cycle of flexible GMRES, preconditioned from the right, so that it minimises the residual itself.

use super::Outcome;
use super::system::{Exit, Progress, System};
use crate::Vector;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Update;

/// The iterations between restarts.
const RESTART: usize = 50;
/// The vectors of a whole cycle: an orthonormal basis, and its preconditioned images.
pub(crate) const VECTORS: usize = 2 * RESTART + 1;

/// Adds to `x` the best correction for the right-hand side `r`, of length 1, that one cycle finds.
pub(crate) fn run<T: Scalar>(
    system: &mut System<'_, T>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
    work: &mut [Vector<T>],
    progress: &mut Progress<'_, '_>,
) -> Result<Exit> {
    // A step of modified Gram–Schmidt, with the product that the next one needs.
    let project = Update::<T, 2, 1, 1, 2>::new(r.device(), |[v, next], [w], [h]| {
        let w = w - h * v;
        ([w], [w * next, w * w])
    })?;
    let (images, basis) = work.split_at_mut(RESTART);
    std::mem::swap(r, &mut basis[0]);
    // The Hessenberg matrix by columns, and the right-hand side, both after the rotations.
    let (mut columns, mut rotations, mut g) =
        (vec![[0.0; RESTART]; RESTART], [(1.0, 0.0); RESTART], [0.0; RESTART + 1]);
    let (mut end, mut size) = (None, 0);
    g[0] = 1.0;
    while end.is_none() && size < RESTART {
        let (j, h) = (size, &mut columns[size]);
        let (known, [w, ..]) = basis.split_at_mut(j + 1) else { unreachable!("the basis has one vector more") };
        system.precondition(&known[j], &mut images[j])?;
        system.apply(&images[j], w)?;
        let mut sums = [w.dot(&known[0])?, 0.0];
        for i in 0..=j {
            h[i] = sums[0];
            sums = project.run([&known[i], &known[j.min(i + 1)]], [w], [h[i]])?;
        }
        for (i, (cosine, sine)) in rotations[..j].iter().enumerate() {
            (h[i], h[i + 1]) = (cosine * h[i] + sine * h[i + 1], cosine * h[i + 1] - sine * h[i]);
        }
        let below = sums[1].sqrt();
        let pivot = h[j].hypot(below);
        if pivot == 0.0 {
            return Ok(Exit::Halted(Outcome::Breakdown));
        }
        rotations[j] = (h[j] / pivot, below / pivot);
        (h[j], g[j], g[j + 1]) = (pivot, rotations[j].0 * g[j], -rotations[j].1 * g[j]);
        w.scale(1.0 / below)?;
        (end, size) = (progress.step(g[j + 1].abs()), j + 1);
    }
    for j in (0..size).rev() {
        let y = g[j] / columns[j][j];
        (0..j).for_each(|i| g[i] -= y * columns[j][i]);
        x.add_scaled(y, &images[j])?;
    }
    Ok(end.unwrap_or(Exit::Restart))
}
