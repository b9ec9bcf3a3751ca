//! A flux against the test function, for a kernel that computes its geometry.

use super::{ElementValues, FormBuilder, Geometry};
use sumfact_core::Precision;
use sumfact_core::expr::{Expr, common_factors, dot, frontier, reaches, scaled, substitute};

impl<'g> FormBuilder<'g> {
    /// Returns w |J| times the product of a `flux` with the test function, in the fewest operations for a kernel that
    /// computes its geometry: all scalars are multiplied together before they meet a vector.
    ///
    /// `is_linear` says that the flux is linear in the trial function.
    pub fn weighted_density(
        &self,
        flux: &[Expr<'g>],
        trial: Option<&ElementValues<'g>>,
        test: &ElementValues<'g>,
        is_linear: bool,
    ) -> Expr<'g> {
        let (mut flux, mut density) = (flux.iter().copied(), Expr::default());
        let slots = trial.map(|trial| trial.port.exprs()).unwrap_or_default();
        let unknown = [slots.clone(), if is_linear { Vec::new() } else { self.changing() }].concat();
        for (part, power) in test.unscaled(&self.geometry) {
            let flux = Vec::from_iter(flux.by_ref().take(part.len()));
            let (flux, left) = trial.map(|trial| self.scaled_last(&flux, trial, is_linear)).unwrap_or((flux, 0));
            // What is known beforehand joins the weight first, so that the product can be stored.
            let (factors, rest) = common_factors(&flux);
            let (late, known): (Vec<_>, Vec<_>) =
                factors.into_iter().partition(|&it| reaches(&[it], &unknown).contains(&true));
            let product =
                |factors: Vec<Expr<'g>>| factors.into_iter().fold(Expr::from(1.0), |product, it| it * product);
            let scale = product(known) * self.weight * self.geometry.measure_over(power + left) * product(late);
            // In f32, a stiffness over the volume of a tiny cell would overflow.
            let variables = if self.domain.precision == Precision::Double { &slots[..] } else { &[] };
            density += dot(&scaled(&rest, scale, variables), &part);
        }
        density
    }

    /// Returns the largest parts of some `results` that read none of the `unknown` expressions, and that differ from point
    /// to point, but for the geometry's own entries. For diffusion that is one number, w k / |J|.
    pub fn scalars(&self, results: &[Expr<'g>], unknown: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let Geometry { position, tangents, cofactors, .. } = &self.geometry;
        let is_cheap = |part| tangents.iter().chain(cofactors).flatten().chain(position).any(|entry| entry.same(part));
        frontier(results, unknown).into_iter().filter(|&part| !is_cheap(part) && self.varies(&[part])).collect()
    }

    /// Writes a flux again, with the trial function divided by |J| after it is mapped and not before. Where the flux is
    /// linear in quantities that all have that divisor, it is left out: the second result is then 1, and otherwise 0.
    fn scaled_last(&self, flux: &[Expr<'g>], trial: &ElementValues<'g>, is_linear: bool) -> (Vec<Expr<'g>>, usize) {
        let (old, parts) = (trial.physical(&self.geometry), trial.unscaled(&self.geometry));
        let new = || parts.iter().flat_map(|(part, power)| part.iter().map(move |&entry| (entry, *power)));
        let divided = Vec::from_iter(old.iter().zip(new()).filter(|(_, new)| new.1 == 1).map(|(&old, _)| old));
        let reads_others =
            reaches(flux, &[divided.clone(), trial.port.exprs()].concat())[divided.len()..].contains(&true);
        let left = usize::from(is_linear && !reads_others);
        let new = new().map(|(entry, power)| if power > left { entry * self.geometry.inverse_measure } else { entry });
        (substitute(flux, &old, &Vec::from_iter(new)), left)
    }
}
