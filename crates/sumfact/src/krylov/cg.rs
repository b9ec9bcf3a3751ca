//! Conjugate gradients, in three passes over the vectors beside the operator.
//!
//! The sums stay on the device, where the passes divide them to get α and β. The host fetches them once an iteration,
//! to see whether it should go on.

use super::Method;
use super::system::{Exit, Inverse, Progress, System};
use crate::Vector;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::{AnyVector, Sums, Update};

/// The places of p·Ap, r·r, r·z and z·Ap among the sums. Those of one pass are neighbours.
const CURVATURE: usize = 0;
const SQUARED: usize = 1;
const RHO: usize = 2;
const COUPLING: usize = 3;

/// Adds to `x` the solution for the right-hand side `r`, which it overwrites.
pub(crate) fn run<T: Scalar>(
    system: &mut System<'_, T>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
    work: &mut [Vector<T>],
    progress: &mut Progress<'_, '_>,
) -> Result<Exit> {
    let [p, q, z, ..] = work else { unreachable!("GMRES needs more vectors") };
    let (device, sums) = (&r.device().clone(), &mut Sums::<4>::new(r.layout()));
    // Multigrid's z is read in the precision that it was computed in.
    let own = T::PRECISION;
    let theirs = if let Inverse::Multigrid(multigrid) = &system.inverse { multigrid.precision } else { own };
    let dot = Update::<T, 1, 1, 0, 1>::after_product(device, |[p], [q], []| ([q], [p * q]))?;
    let descend = Update::<T, 1, 1, 1, 1>::new(device, |[q], [r], [alpha]| {
        let r = r - alpha * q;
        ([r], [r * r])
    })?;
    let descend_scaled = Update::<T, 2, 1, 1, 2>::new(device, |[q, d], [r], [alpha]| {
        let r = r - alpha * q;
        ([r], [r * r, r * d * r])
    })?;
    let products =
        Update::<T, 3, 0, 0, 2>::mixed(device, [theirs, own, own], |[z, r, q], [], []| ([], [z * r, z * q]))?;
    // The step along p waits for the pass that reads p anyway.
    let turn = Update::<T, 1, 2, 2, 0>::mixed(device, [theirs], |[z], [x, p], [minus_beta, alpha]| {
        ([x + alpha * p, z - minus_beta * p], [])
    })?;
    let turn_scaled =
        Update::<T, 2, 2, 2, 0>::new(device, |[r, d], [x, p], [alpha, beta]| ([x + alpha * p, d * r + beta * p], []))?;

    let rho_at = if let Inverse::Identity = system.inverse { SQUARED } else { RHO };
    system.precondition(r, p)?;
    dot.run_keeping(None, [p], [r], ([], None), (sums, rho_at))?;
    let mut rho = sums.read()?[rho_at];
    loop {
        if let Some(end) = Exit::unless_positive(rho, Method::Gmres) {
            return Ok(end);
        }
        let product = system.start_applying(p, q)?;
        dot.run_keeping(product.as_ref().map(|product| product as _), [p], [q], ([], None), (sums, CURVATURE))?;
        let alpha = ([0.0], Some([rho_at, CURVATURE]));
        match &system.inverse {
            Inverse::Diagonal(d) => descend_scaled.run_keeping(None, [q, &**d], [r], alpha, (sums, SQUARED))?,
            _ => descend.run_keeping(None, [q], [r], alpha, (sums, SQUARED))?,
        }
        let found = sums.read()?;
        if let Inverse::Multigrid(_) = system.inverse {
            // Nothing has waited for the last cycle until now. A bad ρ has spoilt r meanwhile, but not x.
            rho = found[RHO];
        }
        let flaw =
            Exit::unless_positive(rho, Method::Gmres).or(Exit::unless_positive(found[CURVATURE], Method::Minres));
        if let Some(end) = flaw {
            return Ok(end);
        }
        let alpha = rho / found[CURVATURE];
        if let Some(end) = progress.step(found[SQUARED].sqrt()) {
            return x.add_scaled(alpha, p).map(|()| end);
        }
        // This β keeps neighbouring directions conjugate even if the preconditioner rounds coarsely.
        let mut turn_to = |z: &dyn AnyVector, x: &mut Vector<T>, p: &mut Vector<T>| {
            products.run_keeping(None, [z, r, q], [], ([], None), (sums, RHO))?;
            turn.run_keeping(None, [z], [x, p], ([0.0, alpha], Some([COUPLING, CURVATURE])), (sums, 0))
        };
        rho = match &mut system.inverse {
            Inverse::Identity => turn.run([r], [x, p], [-found[SQUARED] / rho, alpha]).map(|[]| found[SQUARED])?,
            Inverse::Diagonal(d) => {
                turn_scaled.run([r, &**d], [x, p], [alpha, found[RHO] / rho]).map(|[]| found[RHO])?
            }
            Inverse::Multigrid(multigrid) => turn_to(multigrid.apply(r, z)?, x, p).map(|()| rho)?,
            Inverse::Direct(_) | Inverse::Map(_) => {
                system.precondition(r, z)?;
                turn_to(z, x, p)?;
                sums.read()?[RHO]
            }
        };
    }
}
