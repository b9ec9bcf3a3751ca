//! The minimum residual method of Paige and Saunders, for symmetric operators that are not definite.

use super::system::{Exit, Progress, System};
use super::{Method, Outcome};
use crate::Vector;
use std::mem::swap;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Update;

/// The method has stagnated if this many iterations lower the residual by less than a part in 10⁴.
const PATIENCE: usize = 200;

/// Adds to `x` the solution for the right-hand side `r`, which becomes the residual.
pub(crate) fn run<T: Scalar>(
    system: &mut System<'_, T>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
    work: &mut [Vector<T>],
    progress: &mut Progress<'_, '_>,
) -> Result<Exit> {
    // The Lanczos vectors v, with z = M v and length γ = √(v·z), and the directions w.
    let [v, v_old, z, z_new, w, w_old, ..] = work else { unreachable!("GMRES needs more vectors") };
    let device = &r.device().clone();
    let lanczos = Update::<T, 2, 1, 3, 0>::new(device, |[az, v], [old], [a, b, c]| ([a * az - b * v - c * old], []))?;
    let advance = Update::<T, 3, 3, 6, 1>::new(device, |[z, w, v], [old, x, r], [a, b, c, step, keep, add]| {
        let (w, r) = (a * z - b * w - c * old, keep * r - add * v);
        ([w, x + step * w, r], [r * r])
    })?;

    v.assign(r)?;
    [&mut *v_old, w, w_old].into_iter().try_for_each(|vector| vector.fill(0.0))?;
    system.precondition(v, z)?;
    let squared = v.dot(z)?;
    if let Some(end) = Exit::unless_positive(squared, Method::Gmres) {
        return Ok(end);
    }
    let (mut gamma, mut gamma_old) = (squared.sqrt(), 1.0);
    // The last two rotations as (cosine, sine), and the residual in the norm of M, with a sign.
    let (mut last, mut older, mut eta) = ((1.0, 0.0), (1.0, 0.0), gamma);
    let (mut mark, mut waited) = (eta, 0);
    loop {
        system.apply(z, z_new)?;
        let delta = z.dot(z_new)? / (gamma * gamma);
        lanczos.run([z_new, v], [v_old], [1.0 / gamma, delta / gamma, gamma / gamma_old])?;
        swap(v, v_old);
        system.precondition(v, z_new)?;
        let squared = v.dot(z_new)?;
        if let Some(end) = Exit::unless_positive(squared, Method::Gmres).filter(|_| squared != 0.0) {
            return Ok(end);
        }
        let (gamma_new, diagonal) = (squared.sqrt(), last.0 * delta - older.0 * last.1 * gamma);
        let pivot = diagonal.hypot(gamma_new);
        if pivot == 0.0 {
            return Ok(Exit::Halted(Outcome::Breakdown));
        }
        let above = [1.0 / gamma, last.1 * delta + older.0 * last.0 * gamma, older.1 * gamma];
        let ([a, b, c], (cosine, sine)) = (above.map(|entry| entry / pivot), (diagonal / pivot, gamma_new / pivot));
        let step = cosine * eta;
        let [squared] = advance.run([z, w, v], [w_old, x, r], [a, b, c, step, sine * sine, step / pivot])?;
        swap(w, w_old);
        swap(z, z_new);
        (older, last, eta, gamma_old, gamma) = (last, (cosine, sine), -sine * eta, gamma, gamma_new);
        (mark, waited) = if eta.abs() < 0.9999 * mark { (eta.abs(), 0) } else { (mark, waited + 1) };
        if let Some(end) =
            progress.step(squared.sqrt()).or((waited == PATIENCE).then_some(Exit::Halted(Outcome::Stagnation)))
        {
            return Ok(end);
        }
    }
}
