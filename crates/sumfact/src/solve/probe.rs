//! A trial solve that measures ‖A⁻¹‖ where the coefficients do not tell it.

use super::conditioning::EVEN;

use super::refine::Goal;
use super::{DEFAULT_ITERATIONS, Solver};
use crate::operator::{MaterialSurvey, noise};
use crate::{Dirichlet, Family};
use sumfact_core::{Result, Scalar};
use sumfact_mesh::DisjointSets;
use sumfact_mesh::vector::{minus, norm};
use sumfact_runtime::Update;

/// A cell that is thinner than this share of the usual one may be a neck, on which a whole part hangs.
const THIN: f64 = 1e-3;
/// Above this Péclet number, a flow that enters by a free boundary can carry the effect of the fixed ones away.
const PECLET: f64 = 2.0;
/// The tolerance of a trial solve.
const ROUGH: f64 = 1e-3;

impl<T: Scalar> Solver<'_, T> {
    /// Runs solves of the set-up's own, with zero on the boundary and without the user's monitor and limit.
    pub(super) fn privately<R>(&mut self, solves: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let walls = self.dirichlet.as_ref().map(Dirichlet::homogeneous);
        let own = (std::mem::replace(&mut self.dirichlet, walls), self.monitor.take(), self.max_iterations);
        self.max_iterations = DEFAULT_ITERATIONS;
        let result = solves(self);
        (self.dirichlet, self.monitor, self.max_iterations) = own;
        result
    }

    /// Returns ‖A⁻¹‖ as the response to a trial load shows it, if there is cause to doubt the estimate: a contrast
    /// within cells, a flow that enters freely or, if `looks_for_necks`, a thin cell.
    pub(super) fn probe(&mut self, survey: &MaterialSurvey<T>, looks_for_necks: bool) -> Result<Option<f64>> {
        let Some(a) = self.system.a.operator() else { return Ok(None) };
        let Some(space) = a.bilinear.as_ref().map(|form| &form.trial) else { return Ok(None) };
        let (is_h1, is_held) = (space.family() == Family::H1, self.null_space.is_none());
        let is_doubted =
            self.materials.contrast_within_cells > EVEN || is_h1 && looks_for_necks && self.may_have_neck(survey);
        // No trial load can be kept in the range of the other singular operators.
        let is_solvable =
            (is_held || a.is_symmetric()) && !self.conditioning.is_singular && self.conditioning.least_mass.is_none();
        if !is_solvable || !is_doubted && (a.is_symmetric() || !is_h1) {
            return Ok(None);
        }
        let (mut load, mut response, size) = (space.zeros(), space.zeros(), space.global_dofs() as f64);
        load.fill(1.0)?;
        if !is_doubted {
            // A column's sum is what leaves the domain there: ∮ φ b·n − ∫ φ div b, and the zeroth order.
            a.apply_transposed(&load, &mut response)?;
            self.system.fixed.clear(&mut response)?;
            let entering = Update::<T, 1, 0, 0, 1>::new(a.device(), |[x], [], []| ([], [(-x).max(0.0)]))?;
            if entering.run([&response], [], [])?[0] * self.materials.compliance <= PECLET * survey.volume {
                return Ok(None);
            }
            response.fill(0.0)?;
        }
        // An even load moves each loose part of a body that is held. Elsewhere it takes a random one, which has a part of
        // about 1 along every mode, and must be solved well enough to see one mode among all.
        let is_even = is_h1 && is_held;
        if !is_even {
            noise(&mut load)?;
            self.null_space.as_ref().map(|null_space| null_space.balance(&mut load)).transpose()?;
        }
        let tolerance = if is_even { ROUGH } else { ROUGH.min(0.03 / size.sqrt()) };
        let goal = Goal { yields_to_rounding: true, ..Goal::new::<T>(Some(tolerance)) };
        let report = self.privately(|solver| solver.refine(&load, &mut response, goal))?;
        let gain = if is_even { report.gain } else { response.norm()? };
        Ok(Some(if report.converged() { gain } else { f64::INFINITY }))
    }

    /// Says whether a part of the mesh may hang on a thin cell. None does if wide faces join all cells and hold them,
    /// as in a boundary layer. That is not looked into across ranks.
    pub(super) fn may_have_neck(&self, survey: &MaterialSurvey<T>) -> bool {
        let least = THIN * survey.side;
        let Some(space) = self.equations().map(|form| &form.trial).filter(|_| survey.shortest_edge < least) else {
            return false;
        };
        let (mesh, dimension) = (&space.mesh().inner, space.mesh().dimension());
        let is_wide = |cell: usize, side: usize| {
            let corners = (0..1 << dimension).filter(|corner| corner >> (side / 2) & 1 == side % 2);
            let along = |corner: usize| (0..dimension).filter(move |&axis| axis != side / 2 && corner >> axis & 1 == 0);
            let mut edges = corners.flat_map(|corner| along(corner).map(move |axis| [corner, corner | 1 << axis]));
            edges.all(|[from, to]| norm(minus(mesh.corner(cell, to), mesh.corner(cell, from))) >= least)
        };
        let mut parts = DisjointSets::new(mesh.entity_count());
        let own = |cell: usize| mesh.cell_entities(cell)[mesh.cell_entities(cell).len() / 2];
        for (cell, entities) in (0..mesh.cells()).map(|cell| (cell, mesh.cell_entities(cell))) {
            for side in (0..2 * dimension).filter(|&side| is_wide(cell, side)) {
                let step = 3_usize.pow(side as u32 / 2);
                parts.join(own(cell), entities[entities.len() / 2 - step + side % 2 * 2 * step]);
            }
        }
        let parts = parts.into_least();
        let is_whole = (0..mesh.cells()).all(|cell| parts[own(cell) as usize] == parts[own(0) as usize]);
        let mut held = self.system.fixed.faces.iter().map(|held| &held.faces);
        let is_held = held.any(|faces| faces.iter().any(|face| is_wide(face.cell as usize, face.side.into())));
        let is_plain = space.halo().ranks.is_alone() && space.components() == 1;
        !(is_plain && is_whole && (is_held || self.system.fixed.faces.is_empty()))
    }
}
