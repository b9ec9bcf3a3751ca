//! Conjugate gradients, in three passes over the vectors beside the operator.

use super::Method;
use super::system::{End, Inverse, Progress, System};
use crate::Vector;
use crate::update::Update;
use sumfact_core::{Result, Scalar};

/// Adds to `x` the solution for the right-hand side `r`, which becomes the residual.
pub(super) fn run<T: Scalar>(
    system: &mut System<'_, T>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
    work: &mut [Vector<T>],
    progress: &mut Progress<'_, '_>,
) -> Result<End> {
    let [p, q, z, ..] = work else { unreachable!("GMRES needs more vectors") };
    let device = &r.device().clone();
    let descend = Update::<T, 1, 1, 1, 1>::new(device, |[q], [r], [alpha]| {
        let r = r - alpha * q;
        ([r], [r * r])
    })?;
    let descend_scaled = Update::<T, 2, 1, 1, 2>::new(device, |[q, d], [r], [alpha]| {
        let r = r - alpha * q;
        ([r], [r * r, r * d * r])
    })?;
    let products = Update::<T, 3, 0, 0, 2>::new(device, |[z, r, q], [], []| ([], [z * r, z * q]))?;
    // The step along p waits for the pass that reads p anyway.
    let turn = Update::<T, 1, 2, 2, 0>::new(device, |[z], [x, p], [alpha, beta]| ([x + alpha * p, z + beta * p], []))?;
    let turn_scaled =
        Update::<T, 2, 2, 2, 0>::new(device, |[r, d], [x, p], [alpha, beta]| ([x + alpha * p, d * r + beta * p], []))?;

    system.precondition(r, p)?;
    let mut rho = r.dot(p)?;
    loop {
        if let Some(end) = End::unless_positive(rho, Method::Gmres) {
            return Ok(end);
        }
        system.apply(p, q)?;
        let curvature = p.dot(q)?;
        if let Some(end) = End::unless_positive(curvature, Method::Minres) {
            return Ok(end);
        }
        let alpha = rho / curvature;
        let [squared, scaled] = match &system.inverse {
            Inverse::Diagonal(d) => descend_scaled.run([q, &**d], [r], [alpha])?,
            _ => [descend.run([q], [r], [alpha])?[0]; 2],
        };
        if let Some(end) = progress.step(squared.sqrt()) {
            return x.add_scaled(alpha, p).map(|()| end);
        }
        let before = std::mem::replace(&mut rho, scaled);
        match &system.inverse {
            Inverse::Identity => turn.run([r], [x, p], [alpha, rho / before])?,
            Inverse::Diagonal(d) => turn_scaled.run([r, &**d], [x, p], [alpha, rho / before])?,
            Inverse::Map(_) => {
                // This β keeps neighbouring directions conjugate even if the preconditioner rounds coarsely.
                system.precondition(r, z)?;
                let [zr, zq] = products.run([z, r, q], [], [])?;
                rho = zr;
                turn.run([z], [x, p], [alpha, -zq / curvature])?
            }
        };
    }
}
