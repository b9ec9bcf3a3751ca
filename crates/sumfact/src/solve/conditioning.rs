//! How large an error can hide behind a residual, judged from the coefficients and the size of the mesh.

use crate::operator::{MaterialSurvey, Materials};
use crate::{Family, Space};
use sumfact_core::Scalar;

/// Up to this contrast, an operator counts as having one scale.
pub(super) const EVEN: f64 = 10.0;
/// From this contrast, Jacobi is slow at any size, and levels in `f32` cannot see the weak parts.
const HIGH: f64 = 1e3;

/// What is known of an operator before any solve. The default is for a map that cannot be looked into.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conditioning {
    /// A generous estimate of ‖A⁻¹‖.
    pub gain: f64,
    /// An estimate of ‖A‖ ‖A⁻¹‖.
    pub condition: f64,
    /// Whether the equations differ so much in scale that a Krylov method may not have seen the weak ones by the time
    /// that the residual is small. Only `gain` then bounds the error.
    pub is_uneven: bool,
    pub has_high_contrast: bool,
    /// If the mass term beside a curl or a divergence is absent or lost to rounding, the least mass that would not be.
    pub least_mass: Option<f64>,
    /// Whether the null space of a curl or a divergence has no mass somewhere and no gauge: solutions are not unique.
    pub is_singular: bool,
}

impl Conditioning {
    /// `softest` is the least Rayleigh quotient of a constant or a rigid motion that no Dirichlet condition holds.
    /// `may_gauge` says whether a form with no mass at all can get a gauge.
    pub fn new<T: Scalar>(
        space: &Space<T>,
        survey: &MaterialSurvey<T>,
        materials: &Materials,
        softest: Option<f64>,
        may_gauge: bool,
    ) -> Self {
        let &Materials { stiffness, mass, compliance, inverse_mass, counts: [with_k, with_c, with_boundary], .. } =
            materials;
        let (d, nodes) = (space.mesh().dimension() as f64, (space.global_dofs() / space.components()).max(1) as f64);
        // A typical row sum of the mass matrix. The Piola maps bring in the side of a cell.
        let weight = survey.volume / nodes
            * match space.family() {
                Family::Hcurl => survey.side.powi(-2),
                Family::Hdiv => survey.side.powf(2.0 - 2.0 * d),
                _ => 1.0,
            };
        let fineness = (survey.length / (survey.volume / nodes).powf(1.0 / d)).powi(2);
        // Outside `h1`, the derivative has a large null space, which only the mass term holds.
        let needs_mass = space.family() != Family::H1 && with_k > 0.0;
        let is_massless =
            may_gauge && space.family() != Family::L2 && with_c + with_boundary == 0.0 && with_k == survey.cells;
        let is_singular = needs_mass && with_c < survey.cells && !is_massless;
        let least = (T::PRECISION.epsilon().sqrt() * stiffness * fineness).min(0.1 / compliance);
        let is_lost =
            needs_mass && !is_singular && space.family() != Family::L2 && (is_massless || inverse_mass * least > 1.0);
        let softness = if needs_mass && !is_singular && !is_lost { inverse_mass } else { compliance };
        let gain = (softness / weight).max(softest.map_or(0.0, f64::recip));
        let contrast = gain * weight * (stiffness + mass);
        Self {
            gain,
            condition: gain * weight * (stiffness * fineness + mass),
            // A boundary integral may be a penalty.
            is_uneven: !is_singular && (contrast > EVEN || with_boundary > 0.0),
            has_high_contrast: !is_singular && contrast > HIGH,
            least_mass: is_lost.then_some(least),
            is_singular,
        }
    }

    /// Takes into account that ‖A⁻¹‖ has proved to be `excess` times the estimate.
    pub fn exceed(&mut self, excess: f64) {
        if excess > EVEN {
            (self.gain, self.condition, self.is_uneven) = (excess * self.gain, excess * self.condition, true);
        }
    }
}
