//! The map of a cell at a point, as expressions.

use super::{ElementValues, Points, Port};
use crate::space::{Domain, Mapping};
use crate::symbolic::{adjugate, cross};
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, Graph, dot, gradient};
use sumfact_core::form::Layout;
use sumfact_runtime::{Backend, Storage};

/// With fewer points on a line, what [`trilinear_cofactors`] does on lines and planes costs more than it saves.
const FEWEST_SEPARATED: usize = 4;

/// The position, the Jacobian J and what follows from it.
#[derive(Clone)]
pub(crate) struct Geometry<'g> {
    /// The coordinates, which are constants beyond the dimension of space.
    pub position: [Expr<'g>; 3],
    /// The columns of J.
    pub tangents: Vec<Vec<Expr<'g>>>,
    /// The rows of |J| J⁻¹.
    pub cofactors: Vec<Vec<Expr<'g>>>,
    /// |J|, which is √det(JᵀJ) on curves and surfaces. For an integral over a face, it is the face's own. On an
    /// axisymmetric mesh it includes the factor 2πx.
    pub measure: Expr<'g>,
    /// 1 / |J| of the cell.
    pub inverse_measure: Expr<'g>,
    /// The outward unit normal, for an integral over the face of a cell.
    pub normal: Vec<Expr<'g>>,
    /// An integral over the face of a tensor cell visits both ends of the cell. This is 1 on the wanted face, and 0 on the
    /// opposite one. It is always 1 for other integrals.
    pub on_face: Expr<'g>,
    /// For a multilinear map, the vector that multiplies each monomial but the constant one.
    pub monomials: Vec<Expr<'g>>,
    pub space_dimension: usize,
    /// Whether the cofactors are so cheap that they need not be stored.
    pub is_separated: bool,
}

impl<'g> Geometry<'g> {
    /// Returns the geometry at points with these `reference` coordinates, and the buffers that it reads.
    pub(super) fn at_points(
        graph: &'g Graph,
        domain: &Domain,
        at: &Points,
        reference: &[Expr<'g>],
    ) -> (Self, Vec<(Port<'g>, Arc<Storage>)>) {
        let (components, dimension) = (domain.mesh.space_dimension(), domain.dimension);
        let monomials = domain.mapping.monomials(dimension);
        let terms = graph.variables(monomials.len() * components);
        let mut bound = vec![(Port::plain(Layout::Interleaved, [1; 3], &terms), domain.map_coefficients.clone())];
        let (position, rows): (Vec<_>, Vec<_>) = if let (Mapping::Curved(order), Some(nodes)) =
            (domain.mapping, &domain.nodes)
        {
            let element = Element { components, ..Element::lagrange(domain.cell.shape, order) };
            let function = ElementValues::new(graph, Layout::Interleaved, element, at);
            bound.push((function.port, nodes.clone()));
            function.slots.iter().zip(&terms).map(|(slots, &origin)| (origin + slots[0], slots[1..].to_vec())).unzip()
        } else {
            let coordinate = |component: usize| {
                let mut all = vec![Expr::default(); 1 << dimension];
                monomials.iter().enumerate().for_each(|(k, &m)| all[m] = terms[k * components + component]);
                // Horner's rule, with x first: the innermost loop of a GPU kernel runs along z.
                reference.iter().fold(all, |all, &x| all.chunks(2).map(|pair| pair[0] + pair[1] * x).collect())[0]
            };
            (0..components).map(coordinate).map(|x| (x, gradient(x, reference))).unzip()
        };
        let (end, face) = (graph.variable(), domain.ends.clone());
        let on_face = face.as_ref().map_or(1.0.into(), |(axis, _)| reference[*axis].equals(end));
        // The map may be singular on the opposite face, where the identity takes its place.
        let entry = |i: usize, axis: usize| on_face.select(rows[i][axis], f64::from(i == axis));
        let tangents = (0..dimension).map(|axis| (0..components).map(|i| entry(i, axis)).collect()).collect();
        let is_grid = at.lines().iter().filter(|line| line.points.len() >= FEWEST_SEPARATED).count() == 3;
        let is_separated = is_grid && domain.mapping == Mapping::Multilinear && domain.device.engine().separates_axes();
        let cofactors = is_separated.then(|| trilinear_cofactors(&terms, reference));
        let mut geometry = Self::new(&position, tangents, cofactors, terms[components..].to_vec());
        (components..3).for_each(|axis| geometry.position[axis] = domain.mesh.level()[axis].into());
        if let Some(side) = domain.side() {
            let normal = domain.cell.shape.normal(side).map(Expr::from);
            let across = combine(&geometry.cofactors, &normal, 1.0.into(), components);
            bound.extend(face.map(|(_, ends)| (Port::plain(Layout::Interleaved, [1; 3], &[end]), ends)));
            let end = if domain.ends.is_some() { end } else { ((side % 2) as f64).into() };
            geometry.measure = dot(&across, &across).sqrt();
            geometry.normal = across.iter().map(|&entry| entry * ((2.0 * end - 1.0) / geometry.measure)).collect();
            geometry.on_face = on_face;
        }
        if let Some(radius) = domain.mesh.outer_radius() {
            // A formula can tell the axis by x = 0, so rounding must not move a point off it.
            let (x, rounding) = (geometry.position[0], 64.0 * domain.precision.epsilon() * radius);
            geometry.measure *= std::f64::consts::TAU * x;
            geometry.position[0] = x.at_most(rounding).select(0.0, x);
        }
        (geometry, bound)
    }

    fn new(
        position: &[Expr<'g>],
        tangents: Vec<Vec<Expr<'g>>>,
        cofactors: Option<Vec<Vec<Expr<'g>>>>,
        monomials: Vec<Expr<'g>>,
    ) -> Self {
        let is_separated = cofactors.is_some();
        let (cofactors, measure) = if let Some(cofactors) = cofactors {
            let determinant = dot(&cofactors[0], &tangents[0]);
            (cofactors, determinant)
        } else if tangents.len() == position.len() {
            adjugate(&tangents)
        } else {
            // J⁻¹ stands for (JᵀJ)⁻¹Jᵀ.
            let gram: Vec<Vec<_>> = tangents.iter().map(|a| tangents.iter().map(|b| dot(a, b)).collect()).collect();
            let (cofactors, determinant) = adjugate(&gram);
            let measure = determinant.sqrt();
            (cofactors.iter().map(|row| combine(&tangents, row, 1.0 / measure, position.len())).collect(), measure)
        };
        let (space_dimension, inverse_measure) = (position.len(), 1.0 / measure);
        let position = [0, 1, 2].map(|axis| position.get(axis).copied().unwrap_or_default());
        let (normal, on_face) = (Vec::new(), 1.0.into());
        Self {
            position,
            tangents,
            cofactors,
            normal,
            on_face,
            measure,
            inverse_measure,
            monomials,
            space_dimension,
            is_separated,
        }
    }

    /// Returns the geometry whose maps give |J| times their true values, which spares a product for each entry of J.
    pub fn unscaled(&self) -> Self {
        Self { inverse_measure: 1.0.into(), ..self.clone() }
    }

    /// Returns the measure divided by a power of the cell's |J|, which cancels where it can.
    pub fn measure_over(&self, power: usize) -> Expr<'g> {
        let cancels = power > 0 && (1.0 / self.measure).same(self.inverse_measure);
        let (start, rest) = if cancels { (1.0.into(), power - 1) } else { (self.measure, power) };
        (0..rest).fold(start, |product, _| product * self.inverse_measure)
    }

    /// Returns J⁻ᵀ `reference`: how gradients and `hcurl` values map.
    pub fn covariant(&self, reference: &[Expr<'g>]) -> Vec<Expr<'g>> {
        combine(&self.cofactors, reference, self.inverse_measure, self.space_dimension)
    }

    /// Returns J `reference` / |J|: how curls and `hdiv` values map.
    pub fn contravariant(&self, reference: &[Expr<'g>]) -> Vec<Expr<'g>> {
        combine(&self.tangents, reference, self.inverse_measure, self.space_dimension)
    }
}

/// Returns the rows of the adjugate of a trilinear map's Jacobian, from the vector that multiplies each monomial.
///
/// The tangents along y and z are a + z b and c + y b, where a, b and c depend only on x. Their cross product has no
/// term in y z, so each of its entries takes one multiply-add at a point, where it would take two and the tangents.
fn trilinear_cofactors<'g>(terms: &[Expr<'g>], reference: &[Expr<'g>]) -> Vec<Vec<Expr<'g>>> {
    let row = |axis: usize| {
        let [j, k] = [1, 2].map(|step| (axis + step) % 3);
        let factor = |m: usize| [0, 1, 2].map(|i| terms[3 * m + i] + terms[3 * (m | 1 << axis) + i] * reference[axis]);
        let [a, b, c] = [1 << j, 1 << j | 1 << k, 1 << k].map(factor);
        // Kernels run along x, so the term in x comes last.
        let mut slopes = [(cross(&a, &b), j), (cross(&b, &c), k)];
        slopes.sort_by_key(|slope| slope.1 == 0);
        let entry = |(i, start): (usize, Expr<'g>)| {
            slopes.iter().fold(start, |sum, (slope, along)| sum + slope[i] * reference[*along])
        };
        cross(&a, &c).into_iter().enumerate().map(entry).collect()
    };
    (0..3).map(row).collect()
}

/// Returns the sum of `vectors`, of length `len`, each times `scale` and its factor.
fn combine<'g>(vectors: &[Vec<Expr<'g>>], factors: &[Expr<'g>], scale: Expr<'g>, len: usize) -> Vec<Expr<'g>> {
    (0..len).map(|k| vectors.iter().zip(factors).map(|(vector, &factor)| vector[k] * scale * factor).sum()).collect()
}
